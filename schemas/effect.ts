import type { Landing, Order, Question, Refusal, RunState, Spend, Steer } from "./decision.ts";
import type { Candidate, CheckSelection, Lineage, TaskRef } from "./observation.ts";
import type { Artifact } from "./primitives.ts";
import type { VerificationReceipt } from "./receipt.ts";

// Effects carry references into the signed contract and the run's artifacts, never commands.

interface Wanted<Kind extends string> {
  kind: Kind;
  /** The same for as long as the same work is wanted, across restarts too. */
  id: string;
}

/** Who an effect runs for. */
export interface Holder {
  run: string;
  /** Null for the run itself. */
  lane: string | null;
  /** Rises each time the lane changes hosts. */
  fence: number;
}

export interface TakeTurn extends Wanted<"take-turn"> {
  task: TaskRef;
  attempt: number;
  attemptsAllowed: number;
  maker: number;
  base: string;
  checks: CheckSelection;
  /** Where the last turn left off, to rebuild the workspace on another host or another base. */
  previous: Candidate | null;
  notes: Artifact | null;
  refusal: Refusal | null;
  /** Refused attempts in a row. */
  failures: number;
  steers: Steer[];
  /** Hosts granted at the human gate. */
  granted: string[];
  limit: Spend;
}

export interface Verify extends Wanted<"verify"> {
  /** Null for the whole graph. */
  task: TaskRef | null;
  candidate: Pick<Candidate, "base" | "commit">;
  checks: CheckSelection;
  /** Candidates whose oracle files, exactly as they are there, a person approved. */
  approvedOracles: string[];
  granted: string[];
  limitMs: number;
}

export interface Review extends Wanted<"review"> {
  task: TaskRef | null;
  verification: VerificationReceipt;
  makers: Lineage[];
  /** Why the previous reply did not count. */
  invalid: string | null;
  limit: Spend;
}

export interface Plan extends Wanted<"plan"> {
  /** The retired task to split or reframe, and why it was retired. */
  replaces: { task: TaskRef; reason: string } | null;
  base: string;
  taken: string[];
  invalid: string | null;
  limit: Spend;
}

export interface MergeBatch extends Wanted<"merge-batch"> {
  onto: string;
  entries: { task: string; commit: string }[];
  checks: CheckSelection;
  approvedOracles: string[];
  limitMs: number;
}

export interface Deliver extends Wanted<"deliver"> {
  landings: Landing[];
  /** The branch's commit after an earlier, partial delivery. */
  previous: { commit: string; tasks: number } | null;
}

export interface Announce extends Wanted<"announce"> {
  state: RunState;
  reason: string;
  branch: string | null;
  questions: Question[];
}

/** Cleanup: it starts when nothing else runs, and is never cancelled. */
export interface Quiesce extends Wanted<"quiesce"> {
  /** The workspace will not be used again. */
  final: boolean;
  /** What the ledger is to keep. */
  ledger: Record<string, Record<string, number>>;
}

export interface Wait extends Wanted<"wait"> {
  until: number;
}

export interface PassSteer extends Wanted<"pass-steer"> {
  lane: string;
  steer: Steer;
}

export interface RunLane extends Wanted<"run-lane"> {
  order: Order;
  /** Still owned, and asked to close. */
  halt: boolean;
}

export type LaneEffect = Wanted<"claim-host"> | TakeTurn | Verify | Review | Wait | PassSteer | Quiesce;

export type RunEffect =
  | Wanted<"check-baseline">
  | Plan
  | RunLane
  | PassSteer
  | MergeBatch
  | Verify
  | Review
  | Wait
  | Deliver
  | Announce
  | Quiesce;
