import { createReadStream, existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { blankTranscript } from "../../activities/agents/conversation.ts";
import { adapterOf, agentsOf } from "../../activities/agents/registry.ts";
import { runDir } from "../../activities/evidence/run.ts";
import { onCluster } from "../../activities/installation.ts";
import { lanesOf } from "../../activities/report/candidates.ts";
import { readRecord } from "../../activities/report/record.ts";
import { readSummary } from "../../activities/report/summary.ts";
import type { Contract } from "../../schemas/contract.ts";
import { plain, writeOut } from "../output.ts";
import { whichRun } from "../which-run.ts";

export async function logs(
  given: string | undefined,
  options: { task?: string; follow?: boolean; raw?: boolean },
): Promise<void> {
  const id = await whichRun(given, true);
  const record = readRecord(id);
  lanesOf(record, options.task);
  const folder = runDir(id, "logs");
  const positions = new Map<string, number>();
  let current = "";
  for (let pauseMs = 50; ; pauseMs = Math.min(pauseMs * 1.5, 1_000)) {
    const last = !options.follow || readSummary(id).state !== "running";
    const names = existsSync(folder) ? readdirSync(folder, { recursive: true, encoding: "utf8" }) : [];
    const files = names
      .filter(
        (name) =>
          name.endsWith(".log") &&
          (!options.task || [name.split("/")[0], name.split(/[/+]/)[0]].includes(options.task)),
      )
      .map((name) => ({ name, stats: statSync(join(folder, name)) }))
      .sort((a, b) => a.stats.birthtimeMs - b.stats.birthtimeMs);
    for (const { name, stats } of files.filter((file) => file.stats.size > (positions.get(file.name) ?? 0))) {
      if (name !== current)
        await writeOut(
          `${current ? "\n" : ""}==> ${plain(name.replace(/-\w{8}\.log$/, "").replace(/\.(\w+)-\d+(-moved-\d+)?\./, " "))} <==\n`,
        );
      const readable =
        options.raw || !/\.(maker|reviewer|planner)-\w{8}\.log$/.test(name)
          ? (text: string): string => text
          : condenser(record.contract);
      const range = {
        start: positions.get(name) ?? 0,
        end: stats.size - 1,
        encoding: "utf8",
        highWaterMark: 2 ** 20,
      } as const;
      let rest = "";
      for await (const chunk of createReadStream(join(folder, name), range)) {
        const end = chunk.lastIndexOf("\n") + 1 || chunk.length;
        await writeOut(plain(readable(rest + chunk.slice(0, end))));
        rest = chunk.slice(end);
      }
      await writeOut(plain(rest));
      positions.set(name, stats.size);
      [current, pauseMs] = [name, 50];
    }
    if (last) return;
    await delay(pauseMs);
    if (onCluster()) await whichRun(id, true);
  }
}

/** Turns an agent CLI's events into a line for each thing that it does or says. */
function condenser(contract: Contract): (text: string) => string {
  const adapters = new Set(agentsOf(contract).flatMap((agent) => adapterOf(agent) ?? []));
  const transcript = blankTranscript();
  const condense = (line: string): string => {
    const before = transcript.error ?? transcript.activity;
    try {
      for (const adapter of adapters) adapter.read(JSON.parse(line), transcript);
    } catch {
      return line;
    }
    const now = transcript.error ?? transcript.activity;
    return now === before ? "" : `${now.startsWith(before) ? now.slice(before.length) : now}\n`;
  };
  return (text) => (adapters.size > 0 ? text.replace(/^\{"type":.*\n/gm, condense) : text);
}
