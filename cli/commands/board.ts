import { writeFileSync } from "node:fs";
import { boardMarkdown, boardOf } from "../../activities/report/board.ts";
import { allWatchers } from "../../activities/watchers/store.ts";
import { printJson, say } from "../output.ts";
import { currentRuns } from "../which-run.ts";

export async function board(options: { out?: string; json?: boolean }): Promise<void> {
  const sections = boardOf(await currentRuns({}), allWatchers());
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
