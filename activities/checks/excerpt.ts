import { closeSync, openSync, readSync } from "node:fs";
import { stripVTControlCharacters } from "node:util";
import type { Artifact } from "../../schemas/primitives.ts";
import { artifactPath } from "../evidence/artifacts.ts";
import type { Run } from "../evidence/run.ts";

/** Of a longer log, this much of each end is looked at. */
const END_BYTES = 8 * 2 ** 20;
const MAX_LINE = 400;
const FAILURE =
  /\b(fail(s|ed|ing|ure)?|errors?|not ok|panic(ked)?|exception|traceback|expected|missing|assert\w*)\b|[✗✖✕×]|Error\b/i;
const SUCCESS = /^\s*(ok\b|pass(ed)?\b|[✓✔])|\.\.\. ok$/i;

export function logLines(run: Pick<Run, "dir">, log: Artifact): string[] {
  const file = openSync(artifactPath(run, log), "r");
  try {
    const parts =
      log.bytes > 2 * END_BYTES
        ? [
            [0, END_BYTES],
            [log.bytes - END_BYTES, END_BYTES],
          ]
        : [[0, log.bytes]];
    const texts = parts.map(([position = 0, length = 0]) => {
      const bytes = Buffer.alloc(length);
      return bytes.toString("utf8", 0, readSync(file, bytes, 0, length, position));
    });
    return stripVTControlCharacters(texts.join("\n")).trimEnd().split(/\r?\n/);
  } finally {
    closeSync(file);
  }
}

export function isFailureLine(line: string): boolean {
  const start = line.slice(0, 2_000);
  return FAILURE.test(start) && !SUCCESS.test(start);
}

/** At most about `size` characters: the end of the output, and before it the failures with the lines that follow them. */
export function excerptOf(lines: string[], size: number): string {
  const chosen = new Set<number>();
  let room = size;
  const take = (index: number, reserve: number): void => {
    const line = lines[index];
    if (line === undefined || chosen.has(index) || room <= reserve) return;
    chosen.add(index);
    room -= Math.min(line.length, MAX_LINE) + 1;
  };
  for (let index = lines.length - 1; index >= 0 && room > size * 0.8; index--) take(index, 0);
  const failures = lines.flatMap((line, index) => (isFailureLine(line) ? index : []));
  const loud = failures.filter((index) => /FAIL|not ok|Error|ERROR|panic/.test(lines[index]?.slice(0, 2_000) ?? ""));
  for (const index of [...loud, ...failures]) take(index, size * 0.4);
  for (const index of failures) for (let step = -1; step <= 12 && room > 0; step++) take(index + step, 0);
  for (let index = lines.length - 1; index >= 0 && room > 0; index--) take(index, 0);
  const order = [...chosen].sort((a, b) => a - b);
  return order
    .map((index, at) => `${index > (order[at - 1] ?? -1) + 1 ? "…\n" : ""}${lines[index]?.slice(0, MAX_LINE)}`)
    .join("\n");
}

/** Quotes text in Markdown so that nothing in it can close the quotation. */
export function fenced(text: string): string {
  const longest = (text.match(/`+/g) ?? []).reduce((most, { length }) => Math.max(most, length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}\n${text}\n${fence}`;
}
