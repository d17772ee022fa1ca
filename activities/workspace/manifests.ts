import { extname } from "node:path";
import yaml from "yaml";
import type { Store } from "../git/git.ts";
import { type Listing, readText } from "../git/trees.ts";

// `file#key` names one key of a manifest, as in `package.json#scripts` or `pyproject.toml#tool.pytest`.

type Document = Record<string, unknown>;

interface Format {
  parse(text: string): Document;
  stringify(document: Document): string;
}

const XML_OPTIONS = { ignoreAttributes: false, parseTagValue: false, format: true };
const FORMATS: Record<string, () => Promise<Format>> = {
  ".json": async () => ({ parse: JSON.parse, stringify: (document) => `${JSON.stringify(document, null, 2)}\n` }),
  ".toml": () => import("smol-toml"),
  ".yaml": async () => yaml,
  ".yml": async () => yaml,
  ".xml": async () => {
    const { XMLBuilder, XMLParser } = await import("fast-xml-parser");
    return {
      parse: (text) => new XMLParser(XML_OPTIONS).parse(text),
      stringify: (document) => new XMLBuilder(XML_OPTIONS).build(document),
    };
  },
};

export function splitKey(pattern: string): { file: string; key: string | null } {
  const [, file = pattern, key = null] = /^(.*\.\w+)#(.+)$/.exec(pattern) ?? [];
  return { file, key };
}

/** Null when the text is not a manifest of its kind. */
export async function parseManifest(path: string, text: string | null): Promise<Document | null> {
  const format = await FORMATS[extname(path)]?.();
  try {
    const document = format?.parse(text?.replace(/^\uFEFF/, "") ?? "");
    return typeof document === "object" ? document : null;
  } catch {
    return null;
  }
}

export function valueAt(document: unknown, key: string): unknown {
  return key.split(".").reduce((value, part) => (value as Document | undefined)?.[part], document);
}

/** The text of `document` with these keys as `source` has them. */
export async function withKeysOf(
  path: string,
  document: Document,
  source: Document | null,
  keys: string[],
): Promise<string> {
  const copy = structuredClone(document);
  for (const key of keys) {
    const parts = key.split(".");
    const [last, value] = [parts.pop() ?? "", valueAt(source, key)];
    if (value === undefined && valueAt(copy, key) === undefined) continue;
    const parent = parts.reduce((inner: Document, part) => {
      if (typeof inner[part] !== "object" || inner[part] === null) inner[part] = {};
      return inner[part] as Document;
    }, copy);
    if (value === undefined) delete parent[last];
    else parent[last] = value;
  }
  return (await FORMATS[extname(path)]?.())?.stringify(copy) ?? "";
}

export type ReadFile = (path: string) => Promise<string | null>;

export function readerOf(place: Store, files: Pick<Listing, "get">): ReadFile {
  return (path) => readText(place, files.get(path));
}

/** The first choice with a condition that holds in `folder`: a file that exists, or a key that is not empty. */
export async function choose(
  choices: { when: string[]; run: string }[],
  folder: string,
  read: ReadFile,
): Promise<string | null> {
  for (const { when, run } of choices) {
    for (const { file, key } of when.map(splitKey)) {
      const text = await read(folder ? `${folder}/${file}` : file);
      const value = key ? valueAt(await parseManifest(file, text), key) : text;
      if (key ? value && Object.keys(value).length > 0 : value !== null) return run;
    }
  }
  return null;
}
