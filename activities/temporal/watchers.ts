import { Context } from "@temporalio/activity";
import type { Engine } from "../engine.ts";
import { reportTrouble, runPass } from "../watchers/pass.ts";
import { nextPassAt } from "../watchers/schedule.ts";
import { loadWatcher, readState } from "../watchers/store.ts";

let served: { engine: Engine; onRest(): void } | undefined;

/** Gives passes the engine to start runs on. `onRest` is called when a watcher will do no more. */
export function serveWatchers(engine: Engine, onRest: () => void): void {
  served = { engine, onRest };
}

/** How long until the next pass, or null if there is none to come. */
export async function nextPass(name: string): Promise<number | null> {
  const watcher = loadWatcher(name);
  const now = Date.now();
  if (watcher && !watcher.paused && now < watcher.expiresAt)
    return Math.min(nextPassAt(watcher, readState(watcher), now), watcher.expiresAt) - now;
  if (watcher && !watcher.paused)
    await reportTrouble(watcher, `It has expired. Renew it with \`loopforge watch resume ${name}\`.`);
  served?.onRest();
  return null;
}

export async function watcherPass(name: string): Promise<void> {
  const watcher = loadWatcher(name);
  if (!watcher || !served || Date.now() >= watcher.expiresAt) return;
  const context = Context.current();
  const heartbeat = setInterval(() => context.heartbeat(), 2_000);
  try {
    await runPass(watcher, served.engine, context.cancellationSignal);
  } finally {
    clearInterval(heartbeat);
  }
}
