import { narrate } from "../../activities/report/narrate.ts";
import { allEntries, laneOf, readRecord } from "../../activities/report/record.ts";
import { printJson, say } from "../output.ts";
import { whichRun } from "../which-run.ts";

export async function history(given: string | undefined, options: { json?: boolean }): Promise<void> {
  const entries = allEntries(readRecord(await whichRun(given)));
  if (options.json) return printJson(entries);
  const lines = entries.flatMap((entry) => {
    const { event } = entry;
    const [first = "state" in event ? `${event.state}: ${event.reason}` : "", ...more] = narrate(entry).map((line) =>
      line.trim(),
    );
    const head = `${new Date(entry.at).toISOString()}  ${(laneOf(entry) ?? "run").padEnd(10)}  ${event.type.padEnd(18)}  `;
    return [`${head}${first}`.trimEnd(), ...more.map((line) => `${" ".repeat(head.length)}${line}`)];
  });
  say(process.stdout, lines.join("\n"));
}
