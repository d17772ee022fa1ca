import { randomUUID } from "node:crypto";
import { existsSync, lutimesSync, renameSync } from "node:fs";
import { join } from "node:path";
import type { Run } from "../evidence/run.ts";
import { sha256 } from "../evidence/signing.ts";
import { listIfPresent, makeFolder, readIfPresent, removeFolder, unless } from "../files.ts";
import { git, type Store } from "../git/git.ts";
import { compare } from "../git/trees.ts";
import { identify } from "../host/processes.ts";
import { home } from "../installation.ts";
import { perObject } from "../memo.ts";
import { writeClone } from "./clone.ts";

const MAX_IDLE_CHECKOUTS = 6;

/** Runs that convert files alike share a pool. */
const poolOf = perObject((run: Run): string => {
  const conversions = sha256(readIfPresent(join(run.store, "config")) ?? "").slice(0, 8);
  return home("cache", run.contract.repository.key, `checkouts-${conversions}`);
});

/** Lends a clean checkout of `commit`, which `work` must only read. Checkouts are pooled, and moved by difference. */
export async function withCheckout<Result>(
  run: Run,
  commit: string,
  work: (dir: string) => Promise<Result>,
): Promise<Result> {
  const pool = makeFolder(poolOf(run));
  const dir = join(pool, `busy-${process.pid}-${randomUUID()}`);
  const held = await claim(pool, commit, dir);
  try {
    writeClone(run, dir, commit);
    const index = join(dir, ".git", "index");
    if (held !== commit || !existsSync(index))
      await git(run, ["read-tree", "-u", "--reset", commit], { workTree: dir, index });
    await touchChanges(run, dir, commit);
  } catch (error) {
    await removeFolder(dir);
    throw error;
  }
  try {
    return await work(dir);
  } finally {
    const idle = listIfPresent(pool).filter((name) => name.startsWith("idle-")).length;
    if (idle >= MAX_IDLE_CHECKOUTS) await removeFolder(dir);
    else unless("ENOENT", () => renameSync(dir, join(pool, `idle-${commit}-${randomUUID()}`)));
  }
}

/** The files of `commit` with no repository, kept until the run ends. */
export async function exportCommit(run: Run, commit: string, from: Store = run): Promise<string> {
  const target = join(run.work, ".exports", commit);
  if (existsSync(target)) return target;
  const draft = makeFolder(`${target}.${randomUUID()}`);
  try {
    await git(from, ["read-tree", "-u", "--reset", commit], {
      workTree: makeFolder(join(draft, "tree")),
      index: join(draft, "index"),
    });
    unless("ENOTEMPTY", () => renameSync(join(draft, "tree"), target));
  } finally {
    await removeFolder(draft);
  }
  return target;
}

/** Takes an idle checkout by renaming it, which only one process can do. Gives the commit that it holds. */
async function claim(pool: string, commit: string, dir: string): Promise<string | null> {
  const names = listIfPresent(pool).map((name) => name.split("-", 2).concat(name));
  const idle = names
    .filter(([state]) => state === "idle")
    .sort((a, b) => Number(b[1] === commit) - Number(a[1] === commit));
  for (const [, held = "", name = ""] of idle) {
    if (unless("ENOENT", () => renameSync(join(pool, name), dir)) !== null) return held;
  }
  const abandoned = names.filter(
    ([state, pid]) => state === "busy" && Number(pid) !== process.pid && !identify(Number(pid)),
  );
  await Promise.all(abandoned.map(([, , name = ""]) => removeFolder(join(pool, name))));
  return null;
}

/** Build tools go by times, so whatever differs from the baseline must look newer than the baseline's build caches. */
async function touchChanges(run: Run, dir: string, commit: string): Promise<void> {
  const { presets, repository } = run.contract;
  if (commit === repository.baseline || presets.every(({ buildCaches }) => buildCaches.length === 0)) return;
  const now = new Date();
  for (const { raw, after } of (await compare(run, repository.baseline, commit)).changes) {
    if (after) lutimesSync(Buffer.concat([Buffer.from(`${dir}/`), raw]), now, now);
  }
}
