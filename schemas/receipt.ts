import * as z from "zod";
import { Advice } from "./advice.ts";
import { Independence } from "./contract.ts";
import { Finding } from "./envelope.ts";
import { AgentCall, Candidate, CheckResult, Fault, Problem, TaskOutline } from "./observation.ts";
import { Artifact, Count, Digest, Milliseconds, Name, ObjectId, Strings } from "./primitives.ts";
import { VisualComparison } from "./visual.ts";

/** What a receipt speaks of. It counts only while all of this still matches. */
export const Binding = z.strictObject({
  contract: Digest,
  /** The lane whose workspace it concerns, or `run`. */
  workspace: Name,
  tree: ObjectId.nullable(),
  environment: Digest,
  sandbox: z.enum(["bubblewrap", "seatbelt", "none"]),
  host: z.string(),
  fence: Count,
});
export type Binding = z.infer<typeof Binding>;

/** `id` is the digest of all the rest, and `signature` signs it. */
const Sealed = z.strictObject({ id: Digest, signature: z.string(), binding: Binding, at: Milliseconds });

export const BaselineReceipt = Sealed.extend({
  kind: z.literal("baseline"),
  checks: z.array(CheckResult),
  /** Checks and cases that are red from the start: the first 50. */
  red: Strings,
  fault: Fault.nullable(),
  activeMs: Milliseconds,
});
export type BaselineReceipt = z.infer<typeof BaselineReceipt>;

export const TurnReceipt = Sealed.extend({
  kind: z.literal("turn"),
  attempt: Count,
  call: AgentCall,
  /** The reason in a valid `blocked` envelope: a claim. */
  blocked: z.string().nullable(),
  candidate: Candidate,
  notes: Artifact.nullable(),
  advice: z.array(Advice),
  breathers: Count,
});
export type TurnReceipt = z.infer<typeof TurnReceipt>;

export const VerificationReceipt = Sealed.extend({
  kind: z.literal("verification"),
  candidate: Candidate,
  checks: z.array(CheckResult),
  /** Empty when the mechanical gate passes. At most 20. */
  problems: z.array(Problem),
  /** Names what failed, whatever the wording, times and ids. Null with no problems. */
  fingerprint: Digest.nullable(),
  /** The problems with bounded excerpts, as Markdown for the maker's next prompt. */
  feedback: Artifact.nullable(),
  evidence: z.strictObject({
    /** A pinned check, or one of its cases, went from red to green. */
    pinned: z.boolean(),
    heldOut: z.boolean(),
    /** Whether the candidate's new tests fail on the baseline's code. */
    newTests: z.enum(["none", "fail-on-baseline", "pass-on-baseline"]),
  }),
  /** Checks and cases that went from red to green, and from green to red, since the base. */
  progress: z.strictObject({ gained: Count, regressed: Count }),
  /** Existing oracle files that the candidate changed: the first 50. */
  oracleEdits: Strings,
  /** Checks and cases that gave both results on one tree: the first 50. */
  unstable: Strings,
  /** Checks and cases that stayed red under `tolerate`: the first 50. */
  tolerated: Strings,
  visual: VisualComparison.nullable(),
  activeMs: Milliseconds,
});
export type VerificationReceipt = z.infer<typeof VerificationReceipt>;

export const ReviewReceipt = Sealed.extend({
  kind: z.literal("review"),
  call: AgentCall,
  /** Null unless the reply was one valid envelope whose citations resolve. At most 20, worst first. */
  findings: z.array(Finding).nullable(),
  /** Why the reply did not count. */
  invalid: z.string().nullable(),
  /** The least distance from any maker of the candidate. */
  independence: Independence,
});
export type ReviewReceipt = z.infer<typeof ReviewReceipt>;

export const PlanReceipt = Sealed.extend({
  kind: z.literal("plan"),
  /** The retired task that the plan splits or reframes. */
  replaces: Name.nullable(),
  call: AgentCall,
  /** Null unless the reply was one valid envelope whose plan passed the kernel's rules. */
  tasks: z.array(TaskOutline).nullable(),
  invalid: z.string().nullable(),
});
export type PlanReceipt = z.infer<typeof PlanReceipt>;

/** Candidates merged one after the other onto `onto`, and the verification of the last merge. */
export const MergeReceipt = Sealed.extend({
  kind: z.literal("merge"),
  onto: ObjectId,
  merged: z.array(z.strictObject({ task: Name, commit: ObjectId, tree: ObjectId })),
  conflicts: z.array(z.strictObject({ task: Name, files: Strings })),
  /** Null when nothing merged. */
  verification: VerificationReceipt.nullable(),
});
export type MergeReceipt = z.infer<typeof MergeReceipt>;

export const DeliveryReceipt = Sealed.extend({
  kind: z.literal("delivery"),
  branch: z.string(),
  commit: ObjectId,
  /** How many tasks, and so commits, the branch holds. */
  tasks: Count,
});
export type DeliveryReceipt = z.infer<typeof DeliveryReceipt>;

export const AnnouncementReceipt = Sealed.extend({
  kind: z.literal("announcement"),
  actions: z.array(
    z.strictObject({ sink: z.string(), done: z.boolean(), detail: z.string(), url: z.string().nullable() }),
  ),
});
export type AnnouncementReceipt = z.infer<typeof AnnouncementReceipt>;

export const QuiescenceReceipt = Sealed.extend({
  kind: z.literal("quiescence"),
  /** Processes and leases that could not be ended. Empty proves quiescence. */
  left: Strings,
});
export type QuiescenceReceipt = z.infer<typeof QuiescenceReceipt>;

export type Receipt =
  | BaselineReceipt
  | TurnReceipt
  | VerificationReceipt
  | ReviewReceipt
  | PlanReceipt
  | MergeReceipt
  | DeliveryReceipt
  | AnnouncementReceipt
  | QuiescenceReceipt;

/** A receipt before it is bound and signed. */
export type Unsealed<R extends Receipt> = Omit<R, keyof z.infer<typeof Sealed>>;
