import { randomUUID } from "node:crypto";
import { linkSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";

// LoopForge's own state files: private to the user, and never seen half-written.

export function replaceFile(path: string, content: string | Uint8Array): void {
  publish(path, content, renameSync);
}

/** Returns false, and changes nothing, if the file is already there. */
export function createFile(path: string, content: string | Uint8Array): boolean {
  return unless("EEXIST", () => publish(path, content, linkSync)) !== null;
}

export function readIfPresent(path: string): string | null {
  return unless("ENOENT", () => readFileSync(path, "utf8"));
}

export function readJsonIfPresent<Value>(path: string): Value | null {
  return JSON.parse(readIfPresent(path) ?? "null");
}

export function listIfPresent(folder: string): string[] {
  return unless("ENOENT", () => readdirSync(folder)) ?? [];
}

export function makeFolder(path: string): string {
  mkdirSync(path, { recursive: true, mode: 0o700 });
  return path;
}

/** Null when `action` fails with the system error `code`. */
export function unless<Value>(code: string, action: () => Value): Value | null {
  try {
    return action();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === code) return null;
    throw error;
  }
}

function publish(path: string, content: string | Uint8Array, move: (from: string, to: string) => void): void {
  const draft = `${makeFolder(dirname(path))}/.draft-${randomUUID()}`;
  try {
    writeFileSync(draft, content, { mode: 0o600 });
    move(draft, path);
  } finally {
    rmSync(draft, { force: true });
  }
}
