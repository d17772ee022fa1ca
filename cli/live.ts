import { join } from "node:path";
import { createLogUpdate } from "log-update";
import { progressDir } from "../activities/evidence/progress.ts";
import { readIfPresent } from "../activities/files.ts";
import type { RunRecord } from "../activities/report/record.ts";
import { type Summary, summarize } from "../activities/report/summary.ts";
import { dollars, duration } from "../activities/report/words.ts";
import { spendLine } from "./outcome.ts";
import { plain } from "./output.ts";

const FRAME_MS = 250;
const SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";

/** A block at the foot of the terminal, under the lines that stay. */
export function liveView(
  stream: NodeJS.WriteStream,
  record: RunRecord,
): { print(lines: string[]): void; close(): void } {
  const update = createLogUpdate(stream, { showCursor: true });
  let summary: Summary | null = null;
  let frame = 0;
  const draw = (): void => {
    summary ??= summarize(record);
    const { id, tasks, reason } = summary;
    const doing = (lane: string): string => readIfPresent(join(progressDir(id), lane))?.trim() ?? "";
    const rows = tasks.map(({ id: task, state, attempts, costUsd }) => {
      const lanes = record.state.tasks.find((each) => each.id === task)?.lanes.filter(({ order }) => order) ?? [];
      const work = lanes
        .map(
          ({ name }) => `${duration(Date.now() - (record.lanes.get(name)?.at(-1)?.at ?? Date.now()))}  ${doing(name)}`,
        )
        .join(" | ");
      const text = `  ${tasks.length > 1 ? `${task.padEnd(16)} ${state.padEnd(9)} ${dollars(costUsd)}  ` : ""}${attempts > 0 ? `attempt ${attempts}  ` : ""}${work}`;
      return { text, busy: lanes.length > 0 };
    });
    const room = Math.max(3, (stream.rows || 24) - 6);
    const shown = rows.length > room ? rows.toSorted((a, b) => Number(b.busy) - Number(a.busy)).slice(0, room) : rows;
    const own = rows.some(({ busy }) => busy) ? "" : doing("run");
    const lines = [
      "",
      `${SPINNER[frame++ % SPINNER.length]} ${reason} ${own}`,
      ...shown.map(({ text }) => text).filter((text) => text.trim()),
      `  ${spendLine(summary)}. Ctrl-C pauses.`,
    ];
    update(
      lines
        .map((line) =>
          plain(line)
            .replace(/[\n\t]/g, " ")
            .slice(0, (stream.columns || 80) - 1),
        )
        .join("\n"),
    );
  };
  const timer = setInterval(draw, FRAME_MS);
  return {
    print(lines) {
      summary = null;
      if (lines.length === 0) return;
      update.clear();
      stream.write(lines.map((line) => `${plain(line)}\n`).join(""));
    },
    close() {
      clearInterval(timer);
      update.clear();
    },
  };
}
