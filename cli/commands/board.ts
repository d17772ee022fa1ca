import { writeFileSync } from "node:fs";
import { onCluster } from "../../activities/installation.ts";
import { boardMarkdown, boardOf } from "../../activities/report/board.ts";
import { listRuns } from "../../activities/report/runs.ts";
import { allWatchers } from "../../activities/watchers/store.ts";
import { printJson, say } from "../output.ts";

export async function board(options: { out?: string; json?: boolean }): Promise<void> {
  if (onCluster()) await (await import("../fleet.ts")).catchUp("");
  const sections = boardOf(listRuns({}), allWatchers());
  if (options.out) writeFileSync(options.out, boardMarkdown(sections));
  if (options.json) return printJson(sections);
  const lines = sections.map(({ title, items }) =>
    [
      `${title} (${items.length})`,
      ...items.map((item) => `  ${item.id}  ${item.title}\n            ${item.note}`),
    ].join("\n"),
  );
  say(process.stdout, lines.join("\n\n"));
}
