import { closeSync, openSync, writeSync } from "node:fs";
import type { Readable } from "node:stream";
import { maskSecrets } from "./environment.ts";

/** A longer line is passed on in parts. */
const MAX_LINE_BYTES = 16 * 2 ** 20;
/** Output past this is still read, and no longer stored. */
export const MAX_LOG_BYTES = 256 * 2 ** 20;

/** A log that a process's streams are appended to in whole lines, with secret values masked. */
export class OutputLog {
  readonly #file: number;
  readonly #secrets: string[];
  #bytes = 0;
  /** Set when the log could not be written, as on a full disk. */
  trouble: Error | null = null;

  constructor(path: string, secrets: string[]) {
    this.#file = openSync(path, "a", 0o600);
    this.#secrets = secrets;
  }

  /** Resolves when the stream has closed. `onLines` gets a function, so that text nobody reads is never decoded. */
  drain(stream: Readable, onLines: (text: () => string) => void): Promise<void> {
    let pending: Buffer[] = [];
    let pendingBytes = 0;
    const flush = (rest: Buffer): void => {
      const raw = pending.length === 1 ? (pending[0] as Buffer) : Buffer.concat(pending);
      [pending, pendingBytes] = [rest.length > 0 ? [rest] : [], rest.length];
      const leaks = this.#secrets.some((secret) => raw.includes(secret));
      const bytes = leaks ? Buffer.from(maskSecrets(raw.toString(), this.#secrets)) : raw;
      this.#write(bytes);
      onLines(() => bytes.toString());
    };
    stream.on("data", (chunk: Buffer) => {
      const end = chunk.lastIndexOf(10) + 1 || chunk.length;
      pending.push(chunk.subarray(0, end));
      pendingBytes += end;
      if (chunk[end - 1] === 10 || pendingBytes > MAX_LINE_BYTES) flush(chunk.subarray(end));
    });
    return new Promise((done) =>
      stream.on("error", () => {}).on("close", () => done(pendingBytes > 0 ? flush(Buffer.alloc(0)) : undefined)),
    );
  }

  close(): void {
    closeSync(this.#file);
  }

  #write(bytes: Buffer): void {
    if (this.#bytes > MAX_LOG_BYTES) return;
    this.#bytes += bytes.length;
    try {
      writeSync(this.#file, this.#bytes > MAX_LOG_BYTES ? Buffer.from("\n[the log reached its size limit]\n") : bytes);
    } catch (error) {
      this.trouble = error as Error;
    }
  }
}
