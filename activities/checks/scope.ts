import { dirname, isAbsolute, join } from "node:path";
import type { Problem } from "../../schemas/observation.ts";
import type { Run } from "../evidence/run.ts";
import { blobSizes, type Change, GITLINK, MAX_TEXT_BYTES, readTexts, SYMLINK } from "../git/trees.ts";
import { matcher } from "../globs.ts";
import type { Edit } from "./assertions.ts";
import type { Flaw } from "./judge.ts";
import { listed } from "./standing.ts";

export function flawOver(kind: Problem["kind"], paths: string[], detail: string): Flaw[] {
  return paths.length > 0 ? [{ kind, subject: paths[0] ?? "", detail, amendable: false, failed: paths }] : [];
}

/** The text of each change, or what is wrong with the change as a whole: its size, and where it reaches. */
export async function readChange(
  run: Run,
  changes: Change[],
  scopes: string[][],
  limited: boolean,
): Promise<{ edits: Edit[]; flaws: Flaw[] }> {
  const { files, bytes } = run.contract.sizeLimit;
  const tooLarge = (what: string): { edits: Edit[]; flaws: Flaw[] } => ({
    edits: [],
    flaws: flawOver(
      "size",
      ["size"],
      `The change is too large: ${what}. Leave out generated files, or raise \`sizeLimit\`.`,
    ),
  });
  if (limited && changes.length > files) return tooLarge(`${changes.length} files, and the limit is ${files}`);
  const added = changes.flatMap(({ after }) => (after && after.mode !== GITLINK ? after.id : []));
  const sizeOf = async (ids: string[]): Promise<number> => (await blobSizes(run, ids)).reduce((a, b) => a + b, 0);
  // A few files can be read before they are measured. Many could fill the memory.
  const few = added.length * MAX_TEXT_BYTES <= bytes;
  const early = limited && !few ? await sizeOf(added) : 0;
  if (early > bytes) return tooLarge(`${early} bytes, and the limit is ${bytes}`);
  const texts = await readTexts(
    run,
    changes.flatMap(({ before, after }) => [before, after]),
  );
  const late = limited && few && added.some((id) => !texts.has(id)) ? await sizeOf(added) : 0;
  if (late > bytes) return tooLarge(`${late} bytes, and the limit is ${bytes}`);
  const edits = changes.map((change) => ({
    ...change,
    old: texts.get(change.before?.id ?? "") ?? "",
    text: texts.get(change.after?.id ?? "") ?? "",
  }));
  return { edits, flaws: reachOf(edits, scopes) };
}

function reachOf(edits: Edit[], scopes: string[][]): Flaw[] {
  const matchers = scopes.map(matcher);
  const inScope = (path: string): boolean => matchers.every((matches) => matches(path));
  const paths = (test: (edit: Edit) => boolean): string[] => edits.filter(test).map(({ path }) => path);
  const outside = paths(({ path }) => !inScope(path));
  const escaping = paths(({ path, after, text }) => {
    const target = join(dirname(path), text);
    return after?.mode === SYMLINK && (isAbsolute(text) || /^\.\.(\/|$)|^\.git(\/|$)/.test(target) || !inScope(target));
  });
  const nested = paths(({ after }) => after?.mode === GITLINK);
  const marked = (text: string): boolean => /^<{7} /m.test(text) && /^>{7} /m.test(text);
  const conflicted = paths(({ old, text }) => marked(text) && !marked(old));
  return [
    ...flawOver(
      "scope",
      outside,
      `It changes files outside the scope (${listed(scopes.at(-1) ?? [])}): ${listed(outside)}.`,
    ),
    ...flawOver("scope", escaping, `It has symbolic links that lead outside the scope: ${listed(escaping)}.`),
    ...flawOver(
      "scope",
      nested,
      `It sets a submodule pointer, or holds a repository, that the branch could not carry: ${listed(nested)}.`,
    ),
    ...flawOver("conflict", conflicted, `Conflict markers are left in ${listed(conflicted)}.`),
  ];
}
