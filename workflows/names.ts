// What the workflows, the workers and the CLI must agree on.

/** Raise it with any change to what the workflows or the kernel do. Open runs then restart from their journals. */
const ENGINE_VERSION = 1;

export const TASK_QUEUE = `loopforge-v${ENGINE_VERSION}`;

/** Any fleet worker with room answers here. */
export const PLACEMENT_QUEUE = `${TASK_QUEUE}-placement`;

export function hostQueue(host: string): string {
  return `${TASK_QUEUE}-host-${host}`;
}

/** A watcher needs the user's checkout, so its passes go to the workers that share the home it was added in. */
export function homeQueue(home: string): string {
  return `${TASK_QUEUE}-home-${home}`;
}

/** The one host of the local service. */
export const LOCAL_HOST = "local";

export const SEARCH_ATTRIBUTES = {
  run: "LoopForgeRun",
  repository: "LoopForgeRepository",
  state: "LoopForgeState",
  agent: "LoopForgeAgent",
} as const;

/** The type of a failure that carries a `Fault` as its detail. */
export const FAULT = "Fault";
