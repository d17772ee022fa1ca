import { readJsonIfPresent, replaceFile } from "../activities/files.ts";
import type { ProcessId } from "../activities/host/processes.ts";
import { home } from "../activities/installation.ts";

/** Where the local service is, as its keeper last wrote it down. */
export interface ServiceState {
  address: string;
  ui: string;
  /** The worker's control socket. */
  socket: string;
  temporal: ProcessId | null;
  worker: ProcessId | null;
}

export function serviceFile(name: string): string {
  return home("service", name);
}

export function readServiceState(): ServiceState | null {
  return readJsonIfPresent(serviceFile("state.json"));
}

export function writeServiceState(state: ServiceState): void {
  replaceFile(serviceFile("state.json"), JSON.stringify(state));
}
