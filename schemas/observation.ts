import * as z from "zod";
import { AgentKind } from "./contract.ts";
import { Artifact, Count, Digest, Milliseconds, Name, ObjectId, Strings } from "./primitives.ts";

// The parts that receipts are made of. All of them pass through Temporal, so every list and text is bounded
// by the code that makes it, and anything long is an artifact.

/** Who answered, as observed. */
export const Lineage = z.strictObject({
  agent: AgentKind,
  provider: z.string(),
  /** The served models where the CLI tells, else the requested one. For a command, the digest of the command. */
  models: Strings,
  /** The CLI's session, or the call's nonce. */
  context: z.string(),
});
export type Lineage = z.infer<typeof Lineage>;

export const AgentCall = z.strictObject({
  lineage: Lineage,
  /** `limited`, `outage` and `login` come only from the provider's own error events. */
  ending: z.enum(["replied", "failed", "timeout", "idle", "limited", "outage", "login"]),
  /** What went wrong, in LoopForge's words. For `login`, how to log in. */
  trouble: z.string().nullable(),
  /** When a limit lifts, in milliseconds since the epoch. */
  resetAt: Milliseconds.nullable(),
  inputTokens: Count,
  outputTokens: Count,
  /** Null where the CLI reports no cost. */
  costUsd: z.number().nonnegative().nullable(),
  activeMs: Milliseconds,
  /** The end of what the agent said: at most 2,000 characters. */
  claim: z.string(),
  /** Hosts that the proxy refused, less the CLI's own telemetry: at most 20. */
  refusedHosts: Strings,
  /** Digests of the images that reached the model. */
  attached: z.array(Digest),
  log: Artifact,
});
export type AgentCall = z.infer<typeof AgentCall>;

/** A snapshot: one commit whose only parent is `base`. */
export const Candidate = z.strictObject({
  base: ObjectId,
  commit: ObjectId,
  tree: ObjectId,
  files: Count,
  insertions: Count,
  deletions: Count,
});
export type Candidate = z.infer<typeof Candidate>;

export const Case = z.strictObject({
  id: z.string(),
  file: z.string().nullable(),
  status: z.enum(["passed", "failed", "skipped", "unstable"]),
  /** It stands for a whole file or suite, as when that fails to load. */
  group: z.boolean(),
});
export type Case = z.infer<typeof Case>;

export const CheckResult = z.strictObject({
  name: z.string(),
  heldOut: z.boolean(),
  /** Whose code ran under whose oracle. A candidate that left the oracle alone has only `candidate`/`baseline`. */
  code: z.enum(["baseline", "candidate"]),
  oracle: z.enum(["baseline", "candidate"]),
  tree: ObjectId,
  status: z.enum(["passed", "failed", "timeout", "unrunnable", "flaky"]),
  exitCode: z.int().nullable(),
  activeMs: Milliseconds,
  /** `list` is a JSON array of cases. Null where the check has no report. */
  cases: z.strictObject({ passed: Count, failed: Count, skipped: Count, list: Artifact }).nullable(),
  /** An earlier result with the same binding stood in for a new run. */
  reused: z.boolean(),
  log: Artifact,
});
export type CheckResult = z.infer<typeof CheckResult>;

/** One reason that a candidate is refused. */
export const Problem = z.strictObject({
  kind: z.enum([
    "empty",
    "scope",
    "size",
    "secret",
    "conflict",
    "setup",
    "check-failed",
    "flaky",
    "early-exit",
    "report-missing",
    "cases-lost",
    "assertions-lost",
    "oracle-weakened",
    "own-oracle-only",
    "held-out-failed",
    "rule",
    "visual",
  ]),
  /** The check, file or state concerned. */
  subject: z.string(),
  /** One sentence in LoopForge's words. */
  detail: z.string(),
  /** Approving the candidate's oracle would lift it. */
  amendable: z.boolean(),
});
export type Problem = z.infer<typeof Problem>;

/** Something that a person must put right. */
export const Fault = z.strictObject({ cause: z.string(), fix: z.string() });
export type Fault = z.infer<typeof Fault>;

/** Where a task's text is: in the contract, or in the plan that a planner made. */
export const TaskRef = z.strictObject({ id: Name, plan: Artifact.nullable() });
export type TaskRef = z.infer<typeof TaskRef>;

/** What the kernel knows of a task. */
export const TaskOutline = TaskRef.extend({
  needs: z.array(Name),
  scope: Strings.nullable(),
  hasChecks: z.boolean(),
  /** The digest of its typed dimensions. */
  strategy: Digest,
});
export type TaskOutline = z.infer<typeof TaskOutline>;

/** Which checks a verification runs. `pass` must pass; `hold` must be no worse than at the base. */
export const CheckSelection = z.strictObject({
  run: z.enum(["pass", "hold", "hold-if-oracle-changed"]),
  /** Tasks whose own checks must pass. */
  tasks: z.array(TaskRef),
});
export type CheckSelection = z.infer<typeof CheckSelection>;
