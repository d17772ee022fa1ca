import { randomBytes } from "node:crypto";
import { basename } from "node:path";
import { WatcherFile } from "../../schemas/settings.ts";
import { UserError } from "../../schemas/user-error.ts";
import { resolveGitHub } from "../connectors/settings.ts";
import type { Run } from "../evidence/run.ts";
import { removeFolder } from "../files.ts";
import { inspectRepository, type Location } from "../git/repository.ts";
import { PASS_PREFIX } from "../report/runs.ts";
import { slugOf } from "../report/words.ts";
import { pickVariables } from "../sandbox/environment.ts";
import { mergeSettings, readSettings, splitFrontMatter } from "../settings/files.ts";
import { prepareRun } from "../settings/prepare.ts";
import { durationMs, readUserFile } from "../settings/text.ts";
import { cadenceOf } from "./schedule.ts";
import type { Watcher } from "./store.ts";

export function watcherName(file: string): string {
  return slugOf(basename(file).replace(/\.\w+$/, ""), 60) || "watcher";
}

/** Reads a watcher file, and proves that its runs could start. */
export async function defineWatcher(location: Location, file: string, shell: NodeJS.ProcessEnv): Promise<Watcher> {
  const { settings: given, body } = splitFrontMatter(readUserFile(file), WatcherFile, file);
  const { name = watcherName(file), every, timezone = null, probe, triage = null, repair = false, ...rest } = given;
  const { source: named, stale, perPass = 5, concurrency = 5, monthlyCap = 200, expires = "7d", ...own } = rest;
  const listed = probe === undefined ? named : { command: probe };
  if (!listed || (probe && named))
    throw new UserError(`${file} needs either \`source\` or \`probe\`.`, "See docs/watchers.md.");
  try {
    cadenceOf({ every, timezone });
  } catch (error) {
    throw new UserError(
      `${file}: \`every: ${every}\`${timezone ? ` in ${timezone}` : ""} cannot be used: ${(error as Error).message}.`,
      'Write it as 10m, "0 9 * * 1-5" or dynamic.',
    );
  }
  const source =
    "github" in listed ? { github: resolveGitHub(listed.github, await inspectRepository(location), shell) } : listed;
  const merged = mergeSettings(readSettings(location.path), own);
  const settings = { ...merged, budget: { ...merged.budget, cost: Math.min(merged.budget?.cost ?? 20, monthlyCap) } };
  const limits = {
    perPass,
    concurrency,
    monthlyCapUsd: monthlyCap,
    lifeMs: durationMs(expires),
    staleMs: stale ? durationMs(stale) : null,
  };
  const addedAt = Date.now();
  const watcher: Watcher = {
    ...{ version: 1, name, location, every, timezone, source, triage, repair, limits, settings },
    ...{
      instructions: body,
      env: shell as Record<string, string>,
      addedAt,
      expiresAt: addedAt + limits.lifeMs,
      paused: false,
    },
  };
  const env = await withPassRun(watcher, async (run) => run.env);
  return {
    ...watcher,
    env: { ...env, ...pickVariables(shell, "github" in source ? [source.github.tokenEnv, "GH_TOKEN"] : []) },
  };
}

/** Lends a contract for HEAD as it is now, which is never started. A probe and triage run under its terms. */
export async function withPassRun<Result>(
  { name, location, settings, triage, env }: Watcher,
  use: (run: Run) => Promise<Result>,
): Promise<Result> {
  const id = `${PASS_PREFIX}${randomBytes(4).toString("hex")}`;
  const terms = { ...settings, planner: triage ?? settings.planner };
  const run = await prepareRun({
    id,
    location,
    kind: "loop",
    objective: `A pass of ${name}`,
    settings: terms,
    env,
    dirty: "ignore",
  });
  try {
    return await use(run);
  } finally {
    await Promise.all([run.dir, run.work].map(removeFolder));
  }
}
