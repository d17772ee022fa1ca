import { existsSync } from "node:fs";
import { join, relative } from "node:path";
import type { ZodType } from "zod";
import { Settings } from "../../schemas/settings.ts";
import { UserError } from "../../schemas/user-error.ts";
import { listIfPresent } from "../files.ts";
import { parseYaml } from "./document.ts";
import { readUserFile } from "./text.ts";

export const SETTINGS_FILE = "loopforge.yaml";

/** Front matter, which may have blank lines or a title above it. */
const FRONT_MATTER = /^(\s*(?:#[^\n]*\n\s*)?)---[ \t]*\r?\n((?:[^\n]*\n)*?)(?:---|\.\.\.)[ \t]*(?:\r?\n|$)/;
const OPENING = /^\s*---[ \t]*\r?\n\s*[\w-]+:/;

/** The one file in `folder` whose name matches, in any letter case. */
export function findFile(folder: string, name: RegExp): string | null {
  const found = existsSync(`${folder}/.`) ? listIfPresent(folder).filter((file) => name.test(file)) : [];
  if (found.length > 1) throw new UserError(`${folder} has both ${found.join(" and ")}.`, "Keep one of them.");
  return found[0] ? join(folder, found[0]) : null;
}

export function settingsPath(root: string): string | null {
  return findFile(root, /^loopforge\.ya?ml$/i);
}

export function readSettings(root: string): Settings {
  const path = settingsPath(root);
  return path ? parseYaml(readUserFile(path), Settings, relative(root, path)).value : {};
}

/** The later wins, key by key. Limits are a group whose parts are set one by one. */
export function mergeSettings(...layers: Settings[]): Settings {
  const given = layers.flatMap((layer) => Object.entries(layer)).filter(([, value]) => value !== undefined);
  const groups = (["budget", "timeouts", "sizeLimit"] as const).map((key) => [
    key,
    Object.assign({}, ...layers.map((layer) => layer[key])),
  ]);
  return Object.fromEntries([...given, ...groups]);
}

/** A Markdown file's settings, and its body byte for byte. */
export function splitFrontMatter<Value>(
  text: string,
  schema: ZodType<Value>,
  file: string,
): { settings: Value; body: string; bodyLine: number } {
  // A lone CR ends a line too. Replacing it keeps every offset.
  const lined = text.replace(/\r(?!\n)/g, "\n");
  const [whole = "", above = "", yaml = ""] = FRONT_MATTER.exec(lined) ?? [];
  // Between two rules there may just be prose.
  const isSettings =
    whole !== "" &&
    /^(\s*#.*\n)*\s*([\w-]+ *:(\s|$)|\{|$)/.test(yaml.replaceAll("\r", "")) &&
    (above.trim() === "" || /^\s*[\w-]+ *:/.test(yaml));
  if (!whole && OPENING.test(lined))
    throw new UserError(`${file}: the front matter is never closed.`, "End it with a line that has only `---`.");
  const lines = (part: string): number => part.split("\n").length;
  const settings = parseYaml(isSettings ? yaml : "", schema, file, lines(above) + 1).value;
  if (!isSettings) return { settings, body: text, bodyLine: 1 };
  const title = above.trim() ? text.slice(0, above.length) : "";
  return { settings, body: `${title}${text.slice(whole.length)}`, bodyLine: lines(whole) - lines(title) + 1 };
}

export function readLoopFile(path: string): { settings: Settings; body: string } {
  return splitFrontMatter(readUserFile(path), Settings, path);
}

export function defaultLoopFile(folders: string[]): string | null {
  for (const folder of folders.flatMap((each) => [each, join(each, ".claude")])) {
    const path = findFile(folder, /^loop\.md$/i);
    if (path) return path;
  }
  return null;
}
