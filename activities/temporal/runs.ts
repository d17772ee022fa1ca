import { loadRun, type Run } from "../evidence/run.ts";
import { receiveRun } from "../hub/exchange.ts";

/** Other modules keep what they have worked out for a run under its object, so the worker hands out the same one. */
const runs = new Map<string, Promise<Run>>();
const MAX_RUNS = 200;

/** The run with this id, fetched from the hub if need be. Activities take ids, and trust only signed contracts. */
export function openRun(id: string): Promise<Run> {
  const run = runs.get(id) ?? load(id);
  runs.delete(id);
  runs.set(id, run);
  for (const oldest of runs.keys()) {
    if (runs.size <= MAX_RUNS) break;
    runs.delete(oldest);
  }
  return run;
}

export function forgetRun(id: string): void {
  runs.delete(id);
}

async function load(id: string): Promise<Run> {
  try {
    if (!/^\w[\w-]*$/.test(id)) throw new Error(`${JSON.stringify(id)} is not a run's id`);
    await receiveRun(id);
    return loadRun(id);
  } catch (error) {
    runs.delete(id);
    throw error;
  }
}
