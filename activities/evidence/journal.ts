import { closeSync, fdatasyncSync, ftruncateSync, openSync, rmSync, statSync, writeFileSync } from "node:fs";
import type { JournalEntry, LaneEvent, RunEvent } from "../../schemas/event.ts";
import { listIfPresent, makeFolder, readIfPresent } from "../files.ts";
import { runDir } from "./run.ts";
import { digestOf, isSigned, signDigest } from "./signing.ts";

// A run's journal is one hash-chained stream for the run and one for each lane, so each file has one writer.

export const RUN_STREAM = "run";

export function laneStream(lane: string): string {
  return `lane-${lane}`;
}

export function journalDir(id: string): string {
  return runDir(id, "journal");
}

export function streamPath(id: string, stream: string): string {
  return `${journalDir(id)}/${stream}.jsonl`;
}

export function streamsOf(id: string): string[] {
  return listIfPresent(journalDir(id)).flatMap((file) => /^(.+)\.jsonl$/.exec(file)?.[1] ?? []);
}

/** The complete lines of a stream. A last line that a crash cut short was never acknowledged, and is left out. */
export function readStream<Event = RunEvent | LaneEvent>(id: string, stream: string): JournalEntry<Event>[] {
  return completeLines(id, stream).map((line) => JSON.parse(line));
}

/** Says what is wrong with a stream's chain or signatures, or null. `contract` is the digest it must start from. */
export function chainFlaw(entries: JournalEntry[], stream: string, contract: string): string | null {
  let prev = contract;
  for (const [seq, { hash, signature, ...content }] of entries.entries()) {
    const where = `entry ${seq + 1} of the ${stream} journal`;
    if (content.stream !== stream || content.seq !== seq || content.prev !== prev) return `${where} is out of order`;
    if (digestOf(content) !== hash) return `${where} was altered`;
    if (!isSigned(hash, signature)) return `${where} is not signed by this installation's key`;
    prev = hash;
  }
  return null;
}

export interface Batch {
  stream: string;
  /** The number of entries that come before these. */
  from: number;
  events: { at: number; event: RunEvent | LaneEvent }[];
}

interface Head {
  entries: number;
  bytes: number;
  hash: string;
}

const heads = new Map<string, Head>();
const MAX_HEADS = 2_000;

/**
 * Appends a batch and flushes it. A worker that died between this and Temporal's commit sends the batch again,
 * perhaps with other times, so whatever stands at `from` and after it is replaced.
 */
export function appendToStream(run: { id: string; digest: string }, batch: Batch): void {
  makeFolder(journalDir(run.id));
  const path = streamPath(run.id, batch.stream);
  const known = heads.get(path);
  const current = known?.entries === batch.from && known.bytes === statSync(path, { throwIfNoEntry: false })?.size;
  const head = known && current ? known : headAt(run, batch);
  let { hash: prev, entries: seq } = head;
  let text = "";
  for (const { at, event } of batch.events) {
    const content = { version: 1, stream: batch.stream, seq: seq++, at, event, prev };
    prev = digestOf(content);
    text += `${JSON.stringify({ ...content, hash: prev, signature: signDigest(prev) })}\n`;
  }
  if (batch.stream === RUN_STREAM) rmSync(runDir(run.id, "summary.json"), { force: true });
  const file = openSync(path, "a", 0o600);
  try {
    if (!current) ftruncateSync(file, head.bytes);
    writeFileSync(file, text);
    fdatasyncSync(file);
  } finally {
    closeSync(file);
  }
  if (heads.size >= MAX_HEADS) heads.clear();
  heads.set(path, { entries: seq, bytes: head.bytes + Buffer.byteLength(text), hash: prev });
}

function headAt(run: { id: string; digest: string }, { stream, from }: Batch): Head {
  const lines = completeLines(run.id, stream).slice(0, from);
  if (lines.length < from) throw new Error(`The ${stream} journal of run ${run.id} has lost entries`);
  const last = lines.at(-1);
  return {
    entries: from,
    bytes: lines.reduce((sum, line) => sum + Buffer.byteLength(line) + 1, 0),
    hash: last ? JSON.parse(last).hash : run.digest,
  };
}

function completeLines(id: string, stream: string): string[] {
  return (readIfPresent(streamPath(id, stream)) ?? "").split("\n").slice(0, -1);
}
