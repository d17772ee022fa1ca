import { randomUUID } from "node:crypto";
import {
  closeSync,
  constants,
  existsSync,
  linkSync,
  lstatSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  readSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { dirname } from "node:path";
import { outputOf } from "./programs.ts";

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

/** Removes a folder that agents or checks have written to, which may have taken its permissions away. */
export async function removeFolder(path: string): Promise<void> {
  if (!existsSync(path)) return;
  await outputOf("/bin/sh", ["-c", 'rm -rf -- "$0" 2>/dev/null || { chmod -R u+rwx -- "$0"; rm -rf -- "$0"; }', path]);
}

/** Reads a file that an agent or a check wrote: only a regular file, never through a link, and at most `maxBytes`. */
export function readUntrusted(path: string, maxBytes: number): Buffer | null {
  const stats = lstatSync(path, { throwIfNoEntry: false });
  if (!stats?.isFile()) return null;
  const file = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  try {
    const bytes = Buffer.alloc(Math.min(stats.size, maxBytes));
    return bytes.subarray(0, readSync(file, bytes));
  } finally {
    closeSync(file);
  }
}
