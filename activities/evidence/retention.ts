import { appendFileSync, existsSync, statSync } from "node:fs";
import { join } from "node:path";
import type { JournalEntry, LaneEvent } from "../../schemas/event.ts";
import { isEnding } from "../../workflows/kernel/run/state.ts";
import { listIfPresent, makeFolder, readIfPresent, removeFolder } from "../files.ts";
import { tryUserGit } from "../git/git.ts";
import { home } from "../installation.ts";
import { eventsOf, readRecord } from "../report/record.ts";
import { listRuns } from "../report/runs.ts";
import type { Summary } from "../report/summary.ts";
import { runDir } from "./run.ts";
import { readUnfinished } from "./unfinished.ts";

export const RETENTION_MS = 30 * 86_400_000;

export interface Pruning {
  olderThanMs: number;
  /** Also remove runs whose work is nowhere else. */
  undelivered: boolean;
  dryRun: boolean;
}

/** Removes old runs that have ended, and caches that nothing has used for as long. */
export async function prune({
  olderThanMs,
  undelivered,
  dryRun,
}: Pruning): Promise<{ removed: string[]; kept: string[] }> {
  const before = Date.now() - olderThanMs;
  const runs = listRuns({});
  const result = { removed: [] as string[], kept: [] as string[] };
  for (const run of runs.filter(
    ({ state, updatedAt }) => isEnding(state) && state !== "cleanup-failed" && updatedAt <= before,
  )) {
    const safe = undelivered || (await isDelivered(run));
    (safe ? result.removed : result.kept).push(run.id);
    if (!safe || dryRun) continue;
    recordSpend(run.updatedAt, run.spent.costUsd);
    await Promise.all([runDir(run.id), home("work", run.id)].map(removeFolder));
  }
  const busy = new Set(runs.filter(({ state }) => !isEnding(state)).map(({ repository }) => repository.key));
  const inside = (folder: string): string[] => listIfPresent(folder).map((name) => join(folder, name));
  const entries = listIfPresent(home("cache"))
    .filter((key) => !busy.has(key))
    .flatMap((key) => inside(home("cache", key)))
    .flatMap(inside);
  // A run links to the baseline's pack, so a cache is safe to drop long before the runs that used it.
  const stale = Date.now() - Math.min(olderThanMs, RETENTION_MS / 4);
  if (!dryRun) await Promise.all(entries.filter((path) => statSync(path).ctimeMs <= stale).map(removeFolder));
  return result;
}

/** Notes spend that no stored run accounts for. */
export function recordSpend(at: number, costUsd: number): void {
  if (costUsd > 0) appendFileSync(join(makeFolder(home("usage")), monthOf(at)), `${costUsd}\n`);
}

export function monthOf(at: number): string {
  return new Date(at).toISOString().slice(0, 7);
}

/** What this installation's runs have cost in the month of `at`, pruned ones included. */
export function monthlySpend(at: number, runs: Summary[] = listRuns({})): number {
  const pruned = (readIfPresent(home("usage", monthOf(at))) ?? "").split("\n").map(Number);
  const current = runs.filter(({ updatedAt }) => monthOf(updatedAt) === monthOf(at)).map(({ spent }) => spent.costUsd);
  return [...pruned, ...current].reduce((a, b) => a + b, 0);
}

/** Whether the run made nothing, or all that it made has been merged. A branch alone is a merge that is still pending. */
async function isDelivered({ id, state, repository }: Summary): Promise<boolean> {
  const {
    state: { delivered },
    lanes,
  } = readRecord(id);
  const made = ([lane, entries]: [string, JournalEntry<LaneEvent>[]]): boolean =>
    readUnfinished(id, lane) !== null ||
    eventsOf(entries, "turn-ended").some(({ receipt }) => receipt.candidate.files > 0);
  if (![...lanes].some(made)) return true;
  if (state !== "completed" || !delivered || !existsSync(repository.path)) return false;
  const { stdout } = await tryUserGit(repository.path, [
    "for-each-ref",
    "--format=%(refname)",
    "--contains",
    delivered.commit,
  ]);
  return stdout
    .toString()
    .split("\n")
    .some((ref) => ref !== "" && !ref.endsWith(delivered.branch));
}
