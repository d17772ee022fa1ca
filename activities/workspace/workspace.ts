import { appendFileSync, copyFileSync, existsSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import type { Candidate } from "../../schemas/observation.ts";
import type { Run } from "../evidence/run.ts";
import { makeFolder, readIfPresent, readJsonIfPresent, removeFolder, replaceFile } from "../files.ts";
import { git } from "../git/git.ts";
import { mergeTrees, snapshot } from "../git/trees.ts";
import { writeClone } from "./clone.ts";

/** A maker's own clone. It lasts from attempt to attempt, and keeps the edits of a turn that was interrupted. */
export interface Workspace {
  /** Holds the tree, and what belongs to the lane beside it. */
  folder: string;
  tree: string;
  /** Files that were left with conflict markers when the work was carried over to a new base. */
  conflicts: string[];
  /** Keeps what is only lent to the maker, such as dependencies, out of every snapshot from now on. */
  exclude(paths: string[]): void;
  snapshot(): Promise<Candidate>;
}

interface Terms {
  lane: string;
  base: string;
  fence: number;
  previous: Candidate | null;
}

export async function openWorkspace(run: Run, { lane, base, fence, previous }: Terms): Promise<Workspace> {
  const folder = join(run.work, lane);
  const [tree, index, marker] = [join(folder, "tree"), join(folder, "index"), join(folder, "ready.json")];
  // The marker is written last, so a checkout that failed halfway is never taken for deletions.
  const known = readJsonIfPresent<{ base: string; fence: number; conflicts: string[] }>(marker);
  const fresh = known?.base !== base || known.fence !== fence || !existsSync(tree) || !existsSync(index);
  let conflicts = known?.conflicts ?? [];
  if (fresh) {
    await removeFolder(folder);
    const place = { workTree: makeFolder(tree), index };
    await git(run, ["read-tree", "-u", "--reset", base], place);
    writeClone(run, tree, base);
    copyFileSync(index, join(tree, ".git", "index"));
    const carried = previous && previous.base !== base ? await mergeTrees(run, base, previous.commit) : null;
    if (previous) await git(run, ["read-tree", "-u", "--reset", carried?.tree ?? previous.tree], place);
    conflicts = carried?.conflicts ?? [];
    replaceFile(marker, JSON.stringify({ base, fence, conflicts }));
  }
  const excludes = join(folder, "excludes");
  const carriedOver = previous !== null && previous.base !== base;
  return {
    folder,
    tree,
    conflicts: carriedOver ? conflicts : [],
    exclude(paths) {
      const known = readIfPresent(excludes) ?? "";
      const lines = paths.filter((path) => !isAbsolute(path)).map((path) => `/${path.replace(/[\\*?[ ]/g, "\\$&")}\n`);
      const added = lines.filter((line) => !`\n${known}`.includes(`\n${line}`));
      if (added.length === 0) return;
      replaceFile(excludes, known + added.join(""));
      if (fresh) appendFileSync(join(tree, ".git", "info", "exclude"), added.join(""));
    },
    snapshot: () => snapshot(run, base, { workTree: tree, index, excludes }),
  };
}

export function removeWorkspace(run: Run, lane: string): Promise<void> {
  return removeFolder(join(run.work, lane));
}
