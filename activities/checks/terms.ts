import { listTree, readText } from "../git/trees.ts";
import { matcher } from "../globs.ts";
import { readerOf, splitKey } from "../workspace/manifests.ts";
import { expandCommand } from "./commands.ts";
import type { Examination, Finding } from "./examination.ts";
import { listed } from "./standing.ts";
import type { Entry } from "./trial.ts";

const isSettings = matcher(["**/loopforge.{yaml,yml}"]);

/** Changes that no result shows, and that would ask less of later work. Adding to what is pinned is welcome. */
export async function loosenedTerms(
  { run, oracle, crossing, base }: Examination,
  entries: Entry[],
): Promise<Finding[]> {
  if (crossing.edits.length === 0) return [];
  const { protect, presets, repository } = run.contract;
  const isProtected = matcher(protect.filter((pattern) => !splitKey(pattern).key));
  const guarded = crossing.edits.filter(({ path, before, after, insertions, deletions }) => {
    const takesAway = before && (!after || deletions > 0 || (insertions === 0 && before.id !== after.id));
    return isSettings(path) || (takesAway && (isProtected(path) || oracle.scripts.includes(path)));
  });
  const paths = guarded.map(({ path }) => path);

  const old = readerOf(run, await listTree(run, base));
  const edited = new Map(crossing.edits.map(({ path, after }) => [path, after]));
  const now = (path: string): Promise<string | null> =>
    edited.has(path) ? readText(run, edited.get(path)) : old(path);
  for (const { check } of entries) {
    const [before, after] = await Promise.all(
      [old, now].map((read) => expandCommand(check.run, repository.subfolder, presets, read)),
    );
    const kept = new Set(after?.texts.flatMap((text) => text.split(/\s+/)));
    if (before?.texts.some((text) => text.split(/\s+/).some((word) => !kept.has(word))))
      paths.push(`the script behind \`${check.run}\``);
  }
  if (paths.length === 0) return [];
  const detail = `It changes what the work is judged by, which needs \`amend\` or a person: ${listed(paths)}. Restore that.`;
  return [{ kind: "oracle-weakened", subject: paths[0] ?? "", detail, amendable: true, failed: paths }];
}
