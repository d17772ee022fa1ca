export { run } from "./run.ts";
export { task } from "./task.ts";
export { watcher } from "./watcher.ts";
