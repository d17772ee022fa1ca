import { rmSync } from "node:fs";
import { join } from "node:path";
import { createFile, listIfPresent, readJsonIfPresent, replaceFile } from "../activities/files.ts";
import { identify, isAlive, type ProcessId } from "../activities/host/processes.ts";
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

/** The live process that holds a lock. */
export function lockHolder(folder: string): ProcessId | null {
  return holderOf(folder, latestNumber(folder));
}

/**
 * Takes a lock for the life of this process. Each holder creates the next numbered file, so a dead holder's lock is
 * never removed to make way, and of those who race for it exactly one wins.
 */
export function takeLock(folder: string): boolean {
  const latest = latestNumber(folder);
  if (holderOf(folder, latest)) return false;
  if (!createFile(join(folder, String(latest + 1)), JSON.stringify(identify(process.pid)))) return false;
  rmSync(join(folder, String(latest - 20)), { force: true });
  return true;
}

function latestNumber(folder: string): number {
  return Math.max(0, ...listIfPresent(folder).map(Number).filter(Number.isInteger));
}

function holderOf(folder: string, number: number): ProcessId | null {
  const holder = readJsonIfPresent<ProcessId>(join(folder, String(number)));
  return holder && isAlive(holder) ? holder : null;
}
