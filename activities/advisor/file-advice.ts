import type { Advice, AdvisorSettings } from "../../schemas/advice.ts";
import { matcher } from "../globs.ts";
import { refersTo } from "./imports.ts";
import { findCode, structureOf } from "./structure.ts";

export interface FileEdit {
  path: string;
  old: string;
  text: string;
}

/** The advice that one edit introduces. `paths` are the repository's files. */
export async function fileAdvice(settings: AdvisorSettings, edit: FileEdit, paths: () => string[]): Promise<Advice[]> {
  const parts = await Promise.all([
    syntaxAdvice(edit),
    ruleAdvice(settings.rules, edit),
    layerAdvice(settings.boundaries, edit, paths),
  ]);
  return parts.flat();
}

async function syntaxAdvice({ path, old, text }: FileEdit): Promise<Advice[]> {
  const [line] = (await structureOf(path, text))?.errors ?? [];
  if (line === undefined || (await structureOf(path, old))?.errors.length) return [];
  return [
    {
      kind: "syntax",
      file: path,
      message: `${path} no longer parses, from line ${line}.`,
      evidence: [text.split("\n")[line - 1]?.slice(0, 200) ?? ""],
    },
  ];
}

export async function ruleAdvice(rules: AdvisorSettings["rules"], { path, old, text }: FileEdit): Promise<Advice[]> {
  const advice: Advice[] = [];
  for (const { name, files, pattern, regex, message } of rules) {
    if (!matcher(files)(path)) continue;
    const find = async (source: string): Promise<{ line: number; code: string }[]> =>
      pattern
        ? findCode(path, source, pattern)
        : source
            .split("\n")
            .flatMap((code, index) =>
              new RegExp(regex ?? "").test(code) ? { line: index + 1, code: code.trim() } : [],
            );
    const known = (await find(old)).map(({ code }) => code);
    const added = (await find(text)).filter(
      ({ code }) => !known.includes(code) || !known.splice(known.indexOf(code), 1),
    );
    const evidence = added.slice(0, 5).map(({ line, code }) => `line ${line}: ${code.slice(0, 160)}`);
    if (added.length > 0)
      advice.push({
        kind: "rule",
        file: path,
        message: `${path}:${added[0]?.line} breaks the rule "${name}". ${message}`.trim(),
        evidence,
      });
  }
  return advice;
}

export async function layerAdvice(
  boundaries: AdvisorSettings["boundaries"],
  { path, old, text }: FileEdit,
  paths: () => string[],
): Promise<Advice[]> {
  const applying = boundaries.filter(({ from }) => matcher(from)(path));
  if (applying.length === 0) return [];
  const [before, after] = await Promise.all([structureOf(path, old), structureOf(path, text)]);
  const added = after?.imports.filter((name) => !before?.imports.includes(name)) ?? [];
  const forbidden = added.length > 0 ? paths().filter(matcher(applying.flatMap(({ deny }) => deny))) : [];
  const crossing = added.flatMap((name) => forbidden.find((target) => refersTo(path, name, target)) ?? []);
  if (crossing.length === 0) return [];
  return [
    {
      kind: "layers",
      file: path,
      message: `${path} imports ${crossing[0]}, across a declared boundary.`,
      evidence: crossing.slice(0, 5),
    },
  ];
}
