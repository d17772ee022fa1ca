import type { Run } from "../evidence/run.ts";
import type { Edit } from "./assertions.ts";
import type { Flaw } from "./judge.ts";
import type { Crossing, Oracle } from "./oracle.ts";
import type { Sampler } from "./sampler.ts";
import type { Trial } from "./trial.ts";

/** One candidate, as the gate's rules see it. */
export interface Examination {
  run: Run;
  sampler: Sampler;
  oracle: Oracle;
  crossing: Crossing;
  base: string;
  commit: string;
  edits: Edit[];
  /** Whether `amend` or a person allows this change to the tests. */
  isGranted(edit: Edit): boolean;
}

/** A flaw, with the trial whose output explains it. The output of a `hidden` one is never shown. */
export type Finding = Flaw & { trial?: Trial; hidden?: Trial };
