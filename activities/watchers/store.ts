import { randomBytes } from "node:crypto";
import { rmSync } from "node:fs";
import { join } from "node:path";
import type { Source } from "../../schemas/connector.ts";
import type { AgentSetting, Settings } from "../../schemas/settings.ts";
import { FIRST_STATE, type WatcherState, type WatchLimits } from "../../workflows/kernel/watch.ts";
import { digestOf, isSigned, signDigest } from "../evidence/signing.ts";
import { createFile, listIfPresent, readIfPresent, readJsonIfPresent, replaceFile } from "../files.ts";
import type { Location } from "../git/repository.ts";
import { home } from "../installation.ts";

/** A watcher as it was added. Nothing that it finds can change any of this. */
export interface Watcher {
  version: 1;
  name: string;
  location: Location;
  every: string;
  timezone: string | null;
  source: Source;
  triage: AgentSetting | null;
  repair: boolean;
  limits: WatchLimits;
  /** The loop file's body, which opens each run's objective. */
  instructions: string;
  settings: Settings;
  env: Record<string, string>;
  addedAt: number;
  expiresAt: number;
  paused: boolean;
}

export function saveWatcher(watcher: Watcher): void {
  replaceFile(definitionPath(watcher.name), JSON.stringify({ watcher, signature: signDigest(digestOf(watcher)) }));
}

/** Null unless there is one that this installation's key signed. */
export function loadWatcher(name: string): Watcher | null {
  const stored = /^\w[\w.+-]*$/.test(name)
    ? readJsonIfPresent<{ watcher: Watcher; signature: string }>(definitionPath(name))
    : null;
  return stored && isSigned(digestOf(stored.watcher), stored.signature) ? stored.watcher : null;
}

/** The checkpoint stays, so that adding the watcher again repeats nothing. */
export function removeWatcher(name: string): void {
  rmSync(definitionPath(name));
}

export function allWatchers(): (Watcher & { state: WatcherState })[] {
  const watchers = listIfPresent(home("watchers")).flatMap(
    (file) => (file.endsWith(".json") && loadWatcher(file.slice(0, -5))) || [],
  );
  return watchers.map((watcher) => ({ ...watcher, state: readState(watcher) }));
}

export function activeWatchers(): Watcher[] {
  return allWatchers().filter(({ paused, expiresAt }) => !paused && expiresAt > Date.now());
}

export function stateFolder({ name, location }: Watcher): string {
  return home("watchers", "state", `${location.key}-${name}`);
}

export function readState(watcher: Watcher): WatcherState {
  return readJsonIfPresent(join(stateFolder(watcher), "checkpoint.json")) ?? FIRST_STATE;
}

export function saveState(watcher: Watcher, state: WatcherState): void {
  replaceFile(join(stateFolder(watcher), "checkpoint.json"), JSON.stringify(state));
}

/** Tells this home from every other that uses the same cluster. */
export function homeId(): string {
  createFile(home("id"), randomBytes(4).toString("hex"));
  return readIfPresent(home("id")) ?? "";
}

function definitionPath(name: string): string {
  return home("watchers", `${name}.json`);
}
