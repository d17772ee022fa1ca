import { setTimeout as delay } from "node:timers/promises";
import { requireRepository } from "../../activities/git/repository.ts";
import { onCluster } from "../../activities/installation.ts";
import { counted } from "../../activities/report/words.ts";
import { defineWatcher, watcherName } from "../../activities/watchers/definition.ts";
import { runPass } from "../../activities/watchers/pass.ts";
import { nextPassAt } from "../../activities/watchers/schedule.ts";
import { allWatchers, readState, removeWatcher, saveWatcher, type Watcher } from "../../activities/watchers/store.ts";
import { UserError } from "../../schemas/user-error.ts";
import { withConnection } from "../connect.ts";
import { untilAtRest } from "../follow.ts";
import { exitCodeOf, printSummary } from "../outcome.ts";
import { printJson, say, streamFor } from "../output.ts";

interface Options {
  json?: boolean;
}

export async function add(file: string, options: Options): Promise<void> {
  const watcher = await defineWatcher(await requireRepository(), file, process.env);
  const other = allWatchers().find(
    ({ name, location }) => name === watcher.name && location.key !== watcher.location.key,
  );
  if (other)
    throw new UserError(
      `The watcher ${other.name} is set for ${other.location.path}.`,
      "Give this one a `name` of its own.",
    );
  await update(watcher, options);
  if (onCluster())
    say(
      process.stderr,
      "Its passes need this checkout, so run `loopforge worker` on this machine, with this LOOPFORGE_HOME.",
    );
}

export async function once(file: string, options: Options): Promise<void> {
  const stream = streamFor(options);
  const watcher = await defineWatcher(await requireRepository(), file, process.env);
  await withConnection(async (connection) => {
    const { started, notes, failed } = await runPass(watcher, connection, new AbortController().signal);
    say(process.stderr, ...notes);
    if (failed) throw new UserError(failed, `Correct the probe or source in ${file}.`);
    say(stream, started.length > 0 ? `Started ${counted(started.length, "run")}.` : "There is nothing new.");
    const runs = await Promise.all(
      started.map((id) => untilAtRest(connection, id, stream, started.length > 1 ? Infinity : 0, started.length === 1)),
    );
    for (const run of runs) printSummary(stream, run);
    if (options.json) printJson(runs);
    process.exitCode = runs.map(exitCodeOf).find(Boolean) ?? 0;
  });
}

export function list(options: Options): void {
  const watchers = allWatchers().map(describe);
  if (options.json) printJson(watchers);
  else
    say(
      process.stdout,
      ...(watchers.length > 0
        ? watchers.map(line)
        : ["There are no watchers. Set one with `loopforge watch add FILE`."]),
    );
}

export function pause(name: string | undefined, options: Options): Promise<void> {
  return update({ ...which(name), paused: true }, options);
}

export function resume(name: string | undefined, options: Options): Promise<void> {
  const watcher = which(name);
  return update({ ...watcher, paused: false, expiresAt: Date.now() + watcher.limits.lifeMs }, options);
}

/** Returns once the pass has been done. */
export async function trigger(given: string | undefined, options: Options): Promise<void> {
  const watcher = which(given);
  if (watcher.expiresAt <= Date.now())
    throw new UserError(
      `The watcher ${watcher.name} has expired.`,
      `Renew it with \`loopforge watch resume ${watcher.name}\`.`,
    );
  const asked = Date.now();
  await withConnection((connection) => connection.watch(watcher.name, "trigger"));
  for (let pauseMs = 20; (readState(watcher).lastPassAt ?? 0) < asked && Date.now() - asked < 60_000; pauseMs *= 1.2)
    await delay(pauseMs);
  show(watcher, options);
}

export async function remove(given: string | undefined, options: Options): Promise<void> {
  const { name } = which(given);
  removeWatcher(name);
  await withConnection((connection) => connection.watch(name, "refresh"));
  say(streamFor(options), `Removed the watcher ${name}. Its runs go on.`);
  if (options.json) printJson({ name, state: "removed" });
}

async function update(watcher: Watcher, options: Options): Promise<void> {
  saveWatcher(watcher);
  await withConnection((connection) => connection.watch(watcher.name, "refresh"));
  show(watcher, options);
}

function show(watcher: Watcher, options: Options): void {
  if (options.json) printJson(describe(watcher));
  else say(process.stdout, line(describe(watcher)));
}

function which(given: string | undefined): Watcher {
  const all = allWatchers();
  const [found, another] = all.filter(
    ({ name }) => given === undefined || name === given || name === watcherName(given),
  );
  if (!found || another)
    throw new UserError(
      another ? "There are several watchers." : `There is no watcher${given ? ` ${given}` : ""}.`,
      "Name one from `loopforge watch list`.",
    );
  const { state: _, ...watcher } = found;
  return watcher;
}

function describe(watcher: Watcher) {
  const { name, every, paused, expiresAt, location } = watcher;
  const state = readState(watcher);
  const stamp = (at: number | null): string | null => (at === null ? null : new Date(at).toISOString());
  const standing = expiresAt <= Date.now() ? "expired" : paused ? "paused" : "active";
  const next = standing === "active" ? nextPassAt(watcher, state, Date.now()) : null;
  const runs = Object.values(state.items).flatMap(({ run }) => run ?? []);
  return {
    id: name,
    name,
    state: standing,
    every,
    repository: location.path,
    lastPass: stamp(state.lastPassAt),
    nextPass: stamp(next),
    expires: stamp(expiresAt),
    trouble: state.trouble,
    runs,
  };
}

function line({ name, state, every, nextPass, expires, trouble, runs }: ReturnType<typeof describe>): string {
  return `${name}  ${state}, every ${every}, ${counted(runs.length, "run")}${nextPass ? `; next pass ${nextPass}` : ""}; expires ${expires}${trouble ? `\n  ${trouble}` : ""}`;
}
