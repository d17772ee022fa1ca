import { onCluster } from "../activities/installation.ts";
import { narrate } from "../activities/report/narrate.ts";
import { blankRecord, extend, laneOf, readRecord } from "../activities/report/record.ts";
import { type Summary, summarize } from "../activities/report/summary.ts";
import { type Connection, controlOf, followJournal, sendControl } from "./connect.ts";
import { exitCodeOf, printSummary } from "./outcome.ts";
import { printJson, say, streamFor } from "./output.ts";

interface Options {
  json?: boolean;
}

/** Shows a run until it is at rest, asking its questions in place on a terminal, and sets the exit code. */
export async function followRun(connection: Connection, id: string, options: Options, since = 0): Promise<Summary> {
  const stream = streamFor(options);
  for (let from = since; ; ) {
    const summary = await untilAtRest(connection, id, stream, from);
    from = summary.updatedAt + 1;
    if (summary.fault) say(process.stderr, `error: ${summary.fault.cause}`, `  fix: ${summary.fault.fix}`);
    else {
      say(stream, "");
      printSummary(stream, summary);
    }
    const interactive = summary.state === "waiting" && process.stdin.isTTY && process.stdout.isTTY && !options.json;
    if (interactive && (await (await import("./ask.ts")).askInPlace(connection, summary))) continue;
    if (options.json) printJson(summary);
    process.exitCode = exitCodeOf(summary);
    return summary;
  }
}

/** Ctrl-C pauses the run. Any other end of this process leaves it going. */
export async function untilAtRest(
  connection: Connection,
  id: string,
  stream: NodeJS.WriteStream,
  since: number,
  alone = true,
): Promise<Summary> {
  const record = blankRecord(id);
  const live = stream.isTTY && alone ? (await import("./live.ts")).liveView(stream, record) : null;
  const print = live?.print ?? ((lines: string[]): void => say(stream, ...lines));
  let pausing: Promise<void> | undefined;
  const onInterrupt = (): void => {
    print([
      pausing
        ? "Still waiting for the agent's processes to end. Closing the terminal is safe."
        : "Pausing. The work so far is kept.",
    ]);
    pausing ??= sendControl(connection, id, controlOf("pause"), true).catch(() => {});
  };
  process.on("SIGINT", onInterrupt);
  try {
    await followJournal(connection, id, (entries) => {
      extend(record, entries);
      const many = record.state.tasks.flatMap(({ lanes }) => lanes).length > 1;
      const prefix = (lane: string | null): string => (many && lane ? `[${lane}] ` : "");
      print(
        entries
          .filter(({ at }) => at >= since)
          .flatMap((entry) => narrate(entry).map((line) => `${prefix(laneOf(entry))}${line}`)),
      );
      return record.state.shown;
    });
    await pausing;
  } finally {
    process.off("SIGINT", onInterrupt);
    live?.close();
  }
  if (onCluster()) await (await import("./fleet.ts")).fetchBranch(id);
  return summarize(readRecord(id));
}
