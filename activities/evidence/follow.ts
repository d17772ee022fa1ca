import { closeSync, fstatSync, openSync, readSync, watch } from "node:fs";
import type { JournalEntry } from "../../schemas/event.ts";
import { makeFolder, unless } from "../files.ts";
import { journalDir, streamPath, streamsOf } from "./journal.ts";

/** All that a run's journal holds, then each addition as it is written, until `signal` aborts. */
export async function* journalChanges(id: string, signal: AbortSignal): AsyncGenerator<JournalEntry[]> {
  const positions = new Map<string, { bytes: number; entries: number }>();
  const changed = new Set<string>();
  let wake = (): void => {};
  const watcher = watch(makeFolder(journalDir(id)), (_, file) => {
    if (file?.endsWith(".jsonl")) changed.add(file.slice(0, -".jsonl".length));
    wake();
  });
  const onAbort = (): void => wake();
  signal.addEventListener("abort", onAbort);
  const readAll = (streams: string[]): JournalEntry[] => {
    changed.clear();
    return streams.flatMap((stream) => readOn(id, stream, positions)).sort((a, b) => a.at - b.at);
  };
  try {
    yield readAll(streamsOf(id));
    while (!signal.aborted) {
      if (changed.size === 0) await new Promise<void>((resolve) => (wake = resolve));
      const entries = readAll([...changed]);
      if (entries.length > 0) yield entries;
    }
  } finally {
    watcher.close();
    signal.removeEventListener("abort", onAbort);
  }
}

function readOn(
  id: string,
  stream: string,
  positions: Map<string, { bytes: number; entries: number }>,
): JournalEntry[] {
  const known = positions.get(stream) ?? { bytes: 0, entries: 0 };
  const path = streamPath(id, stream);
  // A batch that was written again after a crash may have another length. Then the place is found by counting.
  const tail = readFrom(path, known.bytes);
  const aligned = tail !== null && (tail.length === 0 || tail.toString("utf8", 0, 11) === '{"version":');
  const bytes = aligned ? tail : (readFrom(path, 0) ?? Buffer.alloc(0));
  const end = bytes.lastIndexOf("\n") + 1;
  const lines = bytes.toString("utf8", 0, end).split("\n").slice(0, -1);
  const entries = lines.map((line): JournalEntry => JSON.parse(line)).filter(({ seq }) => seq >= known.entries);
  positions.set(stream, { bytes: (aligned ? known.bytes : 0) + end, entries: known.entries + entries.length });
  return entries;
}

function readFrom(path: string, offset: number): Buffer | null {
  const file = unless("ENOENT", () => openSync(path, "r"));
  if (file === null) return null;
  try {
    const length = fstatSync(file).size - offset;
    if (length < 0) return null;
    const bytes = Buffer.alloc(length);
    return bytes.subarray(0, readSync(file, bytes, 0, length, offset));
  } finally {
    closeSync(file);
  }
}
