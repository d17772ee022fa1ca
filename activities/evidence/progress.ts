import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { makeFolder } from "../files.ts";
import { runDir } from "./run.ts";

const INTERVAL_MS = 300;

export function progressDir(run: string): string {
  return runDir(run, "progress");
}

/** Keeps a lane's latest line where the live view looks for it, writing at most a few times a second. */
export function progressWriter(run: string, lane: string): { write(text: string): void; close(): void } {
  let latest = "";
  let timer: NodeJS.Timeout | undefined;
  const flush = (): void => {
    timer = undefined;
    try {
      writeFileSync(join(makeFolder(progressDir(run)), lane), latest);
    } catch {
      // Only the live view reads it, and a full disk must not end the work.
    }
  };
  return {
    write(text) {
      latest = text.slice(0, 300);
      timer ??= setTimeout(flush, INTERVAL_MS);
    },
    close: () => clearTimeout(timer),
  };
}
