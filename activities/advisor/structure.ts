import type { SgNode } from "@ast-grep/napi";
import { sha256 } from "../evidence/signing.ts";
import { matcher } from "../globs.ts";
import { memo } from "../memo.ts";
import data from "./languages.yaml";

// The structure index: what real parsers say of a file, remembered by its content.

export interface Language {
  name: string;
  grammar?: string;
  files: string;
  separator: string;
  relative?: string;
  onlyRelative?: boolean;
  folders?: boolean;
  index?: string[];
  imports: object[];
  rewrite?: [string, string];
}

export interface Structure {
  /** Lines that do not parse. */
  errors: number[];
  imports: string[];
}

const LANGUAGES = (data as Language[]).map((language) => ({ language, matches: matcher([language.files]) }));
const MAX_PARSED = 500_000;
const structures = memo<Promise<Structure>>(20_000);
let parser: Promise<typeof import("@ast-grep/napi")> | undefined;

export function languageOf(path: string): Language | null {
  return LANGUAGES.find(({ matches }) => matches(path))?.language ?? null;
}

/** Null for a file in no known language, or too large to be written by hand. */
export async function structureOf(path: string, text: string): Promise<Structure | null> {
  const language = languageOf(path);
  if (!language || text.length > MAX_PARSED) return null;
  return structures(`${language.name} ${sha256(text)}`, async () => {
    const root = await parse(language, text);
    const [pattern = "^", replacement = ""] = language.rewrite ?? [];
    const names = root
      .findAll({ rule: { any: language.imports } })
      .map((node) => node.text().replace(new RegExp(pattern), replacement));
    // A token that the parser had to make up is a node with no text.
    const broken = root.findAll({
      rule: { any: [{ kind: "ERROR" }, { pattern: "$$_", regex: "^$", inside: { pattern: "$_" } }] },
    });
    return { errors: broken.map(lineOf), imports: names.map((name) => name.replace(/^["'`]|["'`]$/g, "")) };
  });
}

/** Where an ast-grep pattern matches. */
export async function findCode(path: string, text: string, pattern: string): Promise<{ line: number; code: string }[]> {
  const language = languageOf(path);
  if (!language || text.length > MAX_PARSED) return [];
  return (await parse(language, text)).findAll(pattern).map((node) => ({ line: lineOf(node), code: node.text() }));
}

async function parse({ name }: Language, text: string): Promise<SgNode> {
  parser ??= loadParser();
  return (await (await parser).parseAsync(name, text)).root();
}

async function loadParser(): Promise<typeof import("@ast-grep/napi")> {
  const napi = await import("@ast-grep/napi");
  const external = LANGUAGES.flatMap(({ language: { name, grammar } }) => (grammar ? { name, grammar } : []));
  const grammars = await Promise.all(
    external.map(async ({ name, grammar }) => [name, (await import(grammar)).default]),
  );
  napi.registerDynamicLanguage(Object.fromEntries(grammars));
  return napi;
}

function lineOf(node: SgNode): number {
  return node.range().start.line + 1;
}
