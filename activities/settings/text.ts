import { readFileSync, statSync } from "node:fs";
import ms from "ms";
import { UserError } from "../../schemas/user-error.ts";

export const MAX_FILE_BYTES = 2 * 2 ** 20;

/** A file that a person wrote, with no byte-order mark. */
export function readUserFile(path: string): string {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats || stats.isDirectory()) throw new UserError(`There is no file ${path}.`, "Check its path and name.");
  if (stats.size > MAX_FILE_BYTES)
    throw new UserError(
      `${path} has ${stats.size} bytes, and the limit is ${MAX_FILE_BYTES}.`,
      "Shorten it, or split it.",
    );
  const bytes = readFileSync(path);
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new UserError(`${path} is not UTF-8 text.`, "Save it as UTF-8.");
  }
}

export function durationMs(text: string): number {
  return [...text.matchAll(/[\d.]+ *[a-z]+/gi)].reduce((sum, [part]) => sum + ms(part as ms.StringValue), 0);
}
