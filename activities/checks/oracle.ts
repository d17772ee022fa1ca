import { basename } from "node:path";
import type { Check, Contract } from "../../schemas/contract.ts";
import type { Run } from "../evidence/run.ts";
import { digestOf } from "../evidence/signing.ts";
import { type Change, compare, compose, type Entry, type Listing, readText, writeBlob } from "../git/trees.ts";
import { type Matcher, matcher } from "../globs.ts";
import { parseManifest, type ReadFile, splitKey, valueAt, withKeysOf } from "../workspace/manifests.ts";
import { expandCommand, scriptsOf } from "./commands.ts";

/** The files that decide whether a check passes. */
export interface Oracle {
  isPinned: Matcher;
  isTest: Matcher;
  /** The pinned keys of a manifest. */
  keysOf(path: string): string[];
  /** Scripts that the checks execute and that the tree lacks. Whoever writes one writes their own check. */
  unwritten: string[];
  scripts: string[];
}

type Terms = Pick<Contract, "presets" | "protect" | "objective"> & { subfolder: string };

export async function oracleOf(
  { presets, protect, objective, subfolder }: Terms,
  checks: Check[],
  files: Listing,
  read: ReadFile,
): Promise<Oracle> {
  const commands = [...new Set(checks.map((check) => check.run))];
  const texts = (
    await Promise.all(commands.map((command) => expandCommand(command, subfolder, presets, read)))
  ).flatMap((each) => each.texts);
  const pins = presets
    .flatMap((preset) => preset.pins)
    .filter(({ when }) => texts.some((text) => new RegExp(when).test(text)));
  const [isSource, isHarness] = [
    matcher(presets.flatMap(({ sources }) => sources)),
    matcher(presets.flatMap(({ harness }) => harness)),
  ];
  const judges = (text: string): string[] =>
    scriptsOf(text, subfolder, presets).flatMap(({ path, observed }) =>
      observed || (isSource(path) && !isHarness(path)) ? [] : path,
    );
  const executed = texts.flatMap(judges);
  const scripts = new Set(executed.filter((path) => files.has(path)));
  // What a script or a recipe calls in turn may be the program under test, so there only a harness counts.
  const isRecipe = matcher(pins.flatMap((pin) => pin.files));
  const callers = new Set([...scripts, ...(pins.length > 0 ? [...files.keys()].filter(isRecipe).slice(0, 5) : [])]);
  for (const caller of callers) {
    const text = isRecipe(caller) || /(\.(ba)?sh|^[^.]*)$/.test(caller) ? ((await read(caller)) ?? "") : "";
    const called = judges(text.slice(0, 50_000).replace(/^\t[@-]+/gm, "")).filter(
      (path) => files.has(path) && isHarness(path) && !objective.includes(basename(path)),
    );
    for (const path of called) for (const set of [scripts, callers]) set.add(path);
  }
  const tests = presets.flatMap((preset) => preset.tests);
  const patterns = [...presets.flatMap((preset) => preset.oracle), ...pins.flatMap((pin) => pin.files), ...protect].map(
    splitKey,
  );
  const isNamed = matcher([...tests, ...patterns.flatMap(({ file, key }) => (key ? [] : file))]);
  const keyed = patterns.flatMap(({ file, key }) => (key ? { matches: matcher([file]), key } : []));
  return {
    isPinned: (path) => scripts.has(path) || isNamed(path),
    isTest: matcher(tests),
    keysOf: (path) => keyed.filter(({ matches }) => matches(path)).map(({ key }) => key),
    unwritten: executed.filter((path) => !files.has(path)),
    scripts: [...scripts],
  };
}

/** The commits that cross a candidate's code with the two oracles. All are the candidate or its base where it has only code. */
export interface Crossing {
  /** The base, with the oracle changes that were granted. */
  start: string;
  /** The candidate's code under the oracle of `start`. */
  pinned: string;
  /** The base's code under the candidate's oracle. */
  probe: string;
  /** Oracle changes that nobody granted, and those that somebody did. */
  edits: Change[];
  granted: Change[];
}

export async function cross(
  run: Run,
  oracle: Oracle,
  base: string,
  commit: string,
  isGranted: (change: Change, key?: string) => boolean,
): Promise<Crossing> {
  const { changes } = await compare(run, base, commit);
  type Placed = { raw: Buffer; entry: Entry | null };
  const [start, pinned, probe]: [Placed[], Placed[], Placed[]] = [[], [], []];
  const [edits, granted]: [Change[], Change[]] = [[], []];
  for (const change of changes) {
    const { path, raw, before, after } = change;
    const split = oracle.isPinned(path)
      ? { restored: before, applied: after, keys: [undefined] }
      : await splitManifest(run, oracle, change);
    if (!split) continue;
    const allowed = split.keys.every((key) => isGranted(change, key));
    (allowed ? granted : edits).push(change);
    (allowed ? start : pinned).push({ raw, entry: allowed ? split.applied : split.restored });
    probe.push({ raw, entry: split.applied });
  }
  const commits = await Promise.all([
    compose(run, base, start),
    compose(run, commit, pinned),
    compose(run, base, probe),
  ]);
  return { start: commits[0], pinned: commits[1], probe: commits[2], edits, granted };
}

/** A manifest whose pinned keys changed: the candidate's with the base's keys, and the base's with the candidate's. */
async function splitManifest(
  run: Run,
  oracle: Oracle,
  { path, before, after }: Change,
): Promise<{ restored: Entry | null; applied: Entry | null; keys: string[] } | null> {
  const pinnedKeys = oracle.keysOf(path);
  if (pinnedKeys.length === 0) return null;
  const [old, now] = await Promise.all(
    [before, after].map(async (entry) => parseManifest(path, await readText(run, entry))),
  );
  const keys = pinnedKeys.filter(
    (key) => digestOf([valueAt(old, key) ?? null]) !== digestOf([valueAt(now, key) ?? null]),
  );
  if (keys.length === 0) return null;
  if (!now || !after) return { restored: before, applied: after, keys };
  const entry = async (text: Promise<string>): Promise<Entry> => ({
    mode: after.mode,
    id: await writeBlob(run, await text),
  });
  const restored = await entry(withKeysOf(path, now, old ?? null, keys));
  return { restored, applied: old ? await entry(withKeysOf(path, old, now, keys)) : after, keys };
}
