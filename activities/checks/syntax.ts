import type { Preset } from "../../schemas/preset.ts";
import { matcher } from "../globs.ts";
import { perObject } from "../memo.ts";

type Kind = "assertion" | "declaration" | "inline" | "exit";

const rulesOf = perObject((presets: Preset[]) =>
  presets.flatMap(({ syntax }) => syntax).map((rule) => ({ ...rule, matches: matcher([rule.files]) })),
);

/** Where the presets' pattern of this kind occurs in a file's text. */
export function occurrences(
  presets: Preset[],
  kind: Kind,
  path: string,
  text: string | null | undefined,
): RegExpExecArray[] {
  const pattern = rulesOf(presets).find((rule) => rule[kind] && rule.matches(path))?.[kind];
  return pattern && text ? [...text.replaceAll("\r\n", "\n").matchAll(new RegExp(pattern, "gm"))] : [];
}

/** The line with each successful exit replaced by code that does nothing. */
export function withoutExits(presets: Preset[], path: string, line: string): string {
  const rule = rulesOf(presets).find(({ exit, matches }) => exit && matches(path));
  return rule?.exit ? line.replace(new RegExp(rule.exit, "gm"), rule.noExit) : line;
}
