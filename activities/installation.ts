import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import envPaths from "env-paths";

/** The package's own folder. This file and every bundle made from it lie one folder below it. */
export const packageRoot: string = fileURLToPath(new URL("..", import.meta.url));

const userFolders = envPaths("loopforge", { suffix: "" });

/** State, keys and the local service. */
export function home(...parts: string[]): string {
  return join(resolve(process.env.LOOPFORGE_HOME || userFolders.data), ...parts);
}

/** Downloaded tools, shared by every home of this user. */
export function toolCache(...parts: string[]): string {
  return join(userFolders.cache, ...parts);
}

/** Whether runs go to an outside Temporal cluster in place of the local service. */
export function onCluster(): boolean {
  return Boolean(process.env.TEMPORAL_ADDRESS);
}
