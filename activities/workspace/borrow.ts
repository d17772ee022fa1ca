import { existsSync, realpathSync } from "node:fs";
import { join } from "node:path";
import type { Run } from "../evidence/run.ts";
import { tryGit, tryUserGit } from "../git/git.ts";
import { GITLINK, listTree } from "../git/trees.ts";
import { matcher } from "../globs.ts";
import { perObject } from "../memo.ts";
import { confinementOf, isWithin } from "../sandbox/confinement.ts";
import type { Layer } from "../sandbox/request.ts";
import { exportCommit } from "./checkouts.ts";

/** What the user's checkout holds that the baseline does not: ignored paths, and folders that are wholly untracked. */
export const untrackedPaths: (run: Run) => Promise<string[]> = perObject(async ({ contract, atHome }) => {
  if (!atHome || !existsSync(contract.repository.path)) return [];
  const { stdout } = await tryUserGit(contract.repository.path, ["ls-files", "-z", "--others", "--directory"]);
  return stdout
    .toString()
    .split("\0")
    .filter(Boolean)
    .map((path) => path.replace(/\/$/, ""));
});

/** The paths that appear copy-on-write from the user's checkout. */
export const borrowedLayers: (run: Run) => Promise<Layer[]> = perObject(async (run) => {
  const { borrow, presets, repository } = run.contract;
  const globs = borrow ?? presets.flatMap((preset) => preset.borrow);
  if (globs.length === 0 || !run.atHome) return [];
  const [untracked, tracked] = await Promise.all([untrackedPaths(run), listTree(run, repository.baseline)]);
  const isBorrowed = matcher(globs.flatMap((glob) => [glob, glob.replace(/\/\*\*$/, "")]));
  // A glob may also name something inside an untracked folder, which git lists only as a whole.
  const inner = globs.filter((glob) =>
    untracked.some((folder) => glob.startsWith(`${folder}/`) && !isBorrowed(folder)),
  );
  const options = { cwd: repository.path, dot: true, onlyFiles: false, expandDirectories: false };
  const deeper = inner.length > 0 ? await (await import("tinyglobby")).glob(inner, options) : [];
  const paths = [...untracked.filter(isBorrowed), ...deeper.map((path) => path.replace(/\/$/, ""))];
  const { masked } = confinementOf(run);
  return paths
    .filter((path) => !tracked.has(path) && existsSync(join(repository.path, path)))
    .map((path) => ({ path, sources: [realpathSync(join(repository.path, path))] }))
    .filter(({ sources: [source = ""] }) => !masked.some((hidden) => isWithin(source, hidden)));
});

/** The files of each submodule that the user has checked out, at the commit that the baseline names. */
export const submoduleLayers: (run: Run) => Promise<Layer[]> = perObject(async (run) => {
  const under = async (prefix: string, commit: string): Promise<Layer[]> => {
    const layers: Layer[] = [];
    for (const [path, { mode, id }] of await listTree(run, commit)) {
      if (mode !== GITLINK || (await tryGit(run, ["cat-file", "-e", id])).code !== 0) continue;
      layers.push({ path: `${prefix}${path}`, sources: [await exportCommit(run, id)] });
      layers.push(...(await under(`${prefix}${path}/`, id)));
    }
    return layers;
  };
  return under("", run.contract.repository.baseline);
});
