import * as z from "zod";
import { Budget, Independence } from "./contract.ts";
import { Finding } from "./envelope.ts";
import { Candidate, CheckSelection, Lineage, TaskOutline, TaskRef } from "./observation.ts";
import { Artifact, Count, Digest, Milliseconds, Name, ObjectId, Strings } from "./primitives.ts";

// What the kernel, and the person at the human gate, decide with. A lane is one maker's line of attempts at a
// task: a task has one, or one for each competing candidate.

export const RunState = z.enum(["running", "waiting", "paused", "completed", "abandoned", "stopped", "cleanup-failed"]);
export type RunState = z.infer<typeof RunState>;

export const Spend = Budget.omit({ attempts: true });
export type Spend = z.infer<typeof Spend>;

/** The part of the contract that the kernel decides by. */
export const Policy = z.strictObject({
  contract: Digest,
  kind: z.enum(["loop", "graph"]),
  baseline: ObjectId,
  makers: Count,
  reviewed: z.boolean(),
  planned: z.boolean(),
  planOnly: z.boolean(),
  announced: z.boolean(),
  independence: Independence,
  parallel: Count,
  candidates: Count,
  pick: z.enum(["first", "evidence", "user"]),
  budget: Budget,
  activeTimeMs: Milliseconds,
});
export type Policy = z.infer<typeof Policy>;

/** Why the human gate is open. */
export const Question = z.strictObject({
  /** An answer names this, which ties it to the exact candidate. */
  id: z.string(),
  kind: z.enum(["findings", "amendment", "blocked", "network", "evidence", "review", "login", "pick", "fault"]),
  /** One sentence in LoopForge's words. */
  summary: z.string(),
  /** What a model said about it. */
  claim: z.string().nullable(),
  candidate: Candidate.nullable(),
  /** The hosts that approval grants. */
  hosts: Strings,
});
export type Question = z.infer<typeof Question>;

/** A person's message to a run. `approve` and `steer` get here only with a proof. */
export const Control = z.strictObject({
  /** Used once. */
  id: z.string(),
  action: z.enum(["pause", "resume", "stop", "approve", "reject", "steer"]),
  /** A task or a lane. Null addresses the whole run, or its one open question. */
  target: z.string().nullable(),
  question: z.string().nullable(),
  text: z.string().max(20_000).nullable(),
  /** More budget, with `approve`. */
  budget: Budget.nullable(),
});
export type Control = z.infer<typeof Control>;

export const Steer = z.strictObject({ id: z.string(), text: z.string() });
export type Steer = z.infer<typeof Steer>;

export const Answer = z.strictObject({ question: z.string(), action: z.enum(["approve", "steer"]) });
export type Answer = z.infer<typeof Answer>;

/** What independent thing speaks for the objective. `deferred` leaves it to the check of the whole graph. */
export const Evidence = z.enum(["held-out", "pinned", "other-model", "cold-review", "person", "deferred"]);
export type Evidence = z.infer<typeof Evidence>;

/** Why an attempt was refused, which is also what the maker is told next. */
export const Refusal = z.strictObject({
  /** One sentence in LoopForge's words. */
  summary: z.string(),
  fingerprint: z.string().nullable(),
  feedback: Artifact.nullable(),
  findings: z.array(Finding),
  images: z.array(Artifact),
});
export type Refusal = z.infer<typeof Refusal>;

/** What the run asks of a lane each time it opens it. */
export const Order = z.strictObject({
  lane: Name,
  /** Counts the openings of this lane. */
  opening: Count,
  task: TaskRef,
  /** The commit to work from. A new one means that the candidate is carried over and repaired. */
  base: ObjectId,
  repair: Refusal.nullable(),
  checks: CheckSelection,
  /** The maker to prefer, by its place in the contract. */
  maker: Count,
  attempts: Count,
  /** What this opening may spend. */
  allowance: Spend,
  inherited: z.record(z.string(), Count),
  steers: z.array(Steer),
  answer: Answer.nullable(),
});
export type Order = z.infer<typeof Order>;

export const Acceptance = z.strictObject({
  candidate: Candidate,
  evidence: Evidence,
  receipts: z.array(Digest),
  /** The candidate whose oracle a person approved. */
  approvedOracle: ObjectId.nullable(),
  makers: z.array(Lineage),
  gained: Count,
});
export type Acceptance = z.infer<typeof Acceptance>;

export const Outcome = z.discriminatedUnion("kind", [
  Acceptance.extend({ kind: z.literal("accepted") }),
  z.strictObject({ kind: z.literal("asked"), question: Question }),
  z.strictObject({ kind: z.literal("retired"), reason: z.string() }),
  z.strictObject({ kind: z.literal("out-of-attempts"), reason: z.string() }),
  z.strictObject({ kind: z.literal("failed"), reason: z.string() }),
  /** It was asked to halt, or used up its allowance. It can be opened again. */
  z.strictObject({ kind: z.literal("yielded"), halted: z.boolean() }),
]);
export type Outcome = z.infer<typeof Outcome>;

/** What a lane hands back to the run, after its quiescence receipt. */
export const Closing = z.strictObject({
  lane: Name,
  opening: Count,
  outcome: Outcome,
  attempts: Count,
  /** Spent in this opening. */
  spent: Spend,
  appearances: z.record(z.string(), Count),
  left: Strings,
});
export type Closing = z.infer<typeof Closing>;

/** A task that goes on the branch as one commit. */
export const Landing = z.strictObject({ task: TaskRef, commit: ObjectId, tree: ObjectId, receipts: z.array(Digest) });
export type Landing = z.infer<typeof Landing>;

/** Everything that the run's kernel starts from. */
export const Brief = z.strictObject({
  policy: Policy,
  tasks: z.array(TaskOutline),
  /** The task that repairs a graph whose parts landed and whose whole is red. */
  finish: TaskOutline,
  /** What earlier runs of this objective saw, by strategy. */
  ledger: z.record(Digest, z.record(z.string(), Count)),
});
export type Brief = z.infer<typeof Brief>;
