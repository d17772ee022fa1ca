import { parse as parseToml } from "smol-toml";
import { readIfPresent } from "../files.ts";
import type { Json } from "./adapter.ts";

/** An agent CLI's own settings file. One that cannot be read is that CLI's to complain of. */
export function userSettings(path: string): Json {
  return parseSettings(path, readIfPresent(path));
}

export function parseSettings(path: string, text: string | null): Json {
  try {
    if (path.endsWith(".toml")) return parseToml(text ?? "");
    return (
      JSON.parse((text ?? "{}").replace(/("(?:[^"\\]|\\.)*")|\/\/.*|\/\*[\s\S]*?\*\/|,(?=\s*[}\]])|^\uFEFF/g, "$1")) ??
      {}
    );
  } catch {
    return {};
  }
}
