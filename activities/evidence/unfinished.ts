import type { Candidate } from "../../schemas/observation.ts";
import { readJsonIfPresent, replaceFile } from "../files.ts";
import { runDir } from "./run.ts";

// The edits of a turn that was cut off. No receipt speaks of them, and `diff` shows them so that a stop loses no work.

interface Unfinished {
  candidate: Candidate;
  at: number;
}

export function keepUnfinished(run: string, lane: string, candidate: Candidate): void {
  if (candidate.files > 0) replaceFile(runDir(run, "unfinished", lane), JSON.stringify({ candidate, at: Date.now() }));
}

export function readUnfinished(run: string, lane: string): Unfinished | null {
  return readJsonIfPresent(runDir(run, "unfinished", lane));
}
