import { rmSync } from "node:fs";
import { join } from "node:path";
import { createFile, listIfPresent, readJsonIfPresent, replaceFile } from "../files.ts";
import { identify, isAlive, type ProcessId } from "./processes.ts";

/** The live process that holds a lock. */
export function lockHolder(folder: string): ProcessId | null {
  return holderOf(folder, latestNumber(folder));
}

/**
 * Takes a lock until it is released, or this process ends. Each holder creates the next numbered file, so a dead holder's lock is
 * never removed to make way, and of those who race for it exactly one wins.
 */
export function takeLock(folder: string): boolean {
  const latest = latestNumber(folder);
  if (holderOf(folder, latest)) return false;
  if (!createFile(join(folder, String(latest + 1)), JSON.stringify(identify(process.pid)))) return false;
  rmSync(join(folder, String(latest - 20)), { force: true });
  return true;
}

export function releaseLock(folder: string): void {
  replaceFile(join(folder, String(latestNumber(folder))), "null");
}

function latestNumber(folder: string): number {
  return Math.max(0, ...listIfPresent(folder).map(Number).filter(Number.isInteger));
}

function holderOf(folder: string, number: number): ProcessId | null {
  const holder = readJsonIfPresent<ProcessId>(join(folder, String(number)));
  return holder && isAlive(holder) ? holder : null;
}
