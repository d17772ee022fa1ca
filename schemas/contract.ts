import * as z from "zod";
import { AdvisorSettings } from "./advice.ts";
import { Origin, Sink } from "./connector.ts";
import { Preset } from "./preset.ts";
import { Artifact, Count, Digest, Milliseconds, Name, ObjectId, Strings } from "./primitives.ts";
import { VisualSettings } from "./visual.ts";

export const AgentKind = z.enum(["claude", "codex", "gemini", "opencode", "command"]);
export type AgentKind = z.infer<typeof AgentKind>;

export const Agent = z.strictObject({
  use: AgentKind,
  /** Set when `use` is `command`. */
  command: z.string().nullable(),
  model: z.string().nullable(),
  effort: z.string().nullable(),
});
export type Agent = z.infer<typeof Agent>;

export const Independence = z.enum(["context", "model", "provider"]);
export type Independence = z.infer<typeof Independence>;

export const Check = z.strictObject({
  /** Unique in the contract, across the run's checks and every task's. */
  name: z.string(),
  run: z.string(),
  /** A declared report. With `auto` the presets get one wherever the runner can give it. */
  report: z.union([z.enum(["auto", "none", "tap"]), z.strictObject({ junit: z.string() })]),
  timeoutMs: Milliseconds,
  network: Strings,
});
export type Check = z.infer<typeof Check>;

export const Task = z.strictObject({
  id: Name,
  objective: z.string(),
  needs: z.array(Name),
  /** Narrows the contract's scope. Null leaves it as it is. */
  scope: Strings.nullable(),
  checks: z.array(Check),
  /** In a planned task: the user's text that it comes from, and which of its numbered requirements it answers. */
  source: z.string().nullable(),
  covers: z.array(Count),
});
export type Task = z.infer<typeof Task>;

export const Budget = z.strictObject({
  /** Maker turns for each task, or each competing candidate. */
  attempts: Count,
  timeMs: Milliseconds,
  costUsd: z.number().nonnegative(),
  /** Bounds the agents that report no cost. Only their tokens count. */
  tokens: Count,
});
export type Budget = z.infer<typeof Budget>;

export const Resource = z.strictObject({
  name: Name,
  probe: z.string(),
  acquire: z.string(),
  release: z.string(),
  /** How many holders may use it at once on one host. */
  limit: z.int().min(1),
});
export type Resource = z.infer<typeof Resource>;

export const McpServer = z.strictObject({ name: Name, command: z.string(), args: Strings, env: Strings });
export type McpServer = z.infer<typeof McpServer>;

/** Everything a run may do and must prove, frozen at its start and named by its digest. */
export const Contract = z.strictObject({
  version: z.literal(1),
  id: Name,
  createdAt: Milliseconds,
  /** A loop has the one task `main`, which the run's checks must pass. */
  kind: z.enum(["loop", "graph"]),
  objective: z.string(),
  /** What every maker of a graph is told besides its own task. */
  context: z.string(),
  repository: z.strictObject({
    name: z.string(),
    /** Names the repository in ledgers and caches. The same for all its worktrees. */
    key: Name,
    /** The root of the user's checkout, which is also where a sandbox shows its tree. */
    path: z.string(),
    /** Where the run was started, relative to the root. Agents and checks start there. */
    subfolder: z.string(),
    branch: z.string().nullable(),
    head: ObjectId,
    /** HEAD, or a commit on top of it under `--dirty include`. */
    baseline: ObjectId,
    /** Uncommitted files that the baseline lacks: the first 100. */
    leftOut: Strings,
    author: z.strictObject({ name: z.string(), email: z.string() }),
  }),
  /** The branch that acceptance adds. */
  branch: z.string(),
  /** In fallback order. Competing candidates each start from a different one. */
  makers: z.array(Agent).min(1),
  reviewer: Agent.nullable(),
  planner: Agent.nullable(),
  independence: Independence,
  rubric: z.array(z.strictObject({ path: z.string(), text: z.string() })),
  checks: z.array(Check),
  /** `tree` is a git tree in a store of its own, which no maker can reach. `from` is masked in every sandbox. */
  holdout: z
    .strictObject({ from: z.string(), tree: ObjectId, into: z.string(), run: z.string(), timeoutMs: Milliseconds })
    .nullable(),
  /** Empty in a graph that the planner is to fill. */
  tasks: z.array(Task),
  planOnly: z.boolean(),
  parallel: z.int().min(1),
  candidates: z.int().min(1).max(8),
  pick: z.enum(["first", "evidence", "user"]),
  scope: Strings,
  protect: Strings,
  amend: Strings,
  tolerate: Strings,
  sizeLimit: z.strictObject({ files: Count, bytes: Count }),
  presets: z.array(Preset),
  /** Null takes the presets'. An empty string runs none. */
  setup: z.string().nullable(),
  /** Null takes the presets'. */
  borrow: Strings.nullable(),
  read: Strings,
  /** Names only. The values stay in a private file on the machine that started the run. */
  env: Strings,
  network: Strings,
  sandbox: z.enum(["auto", "none"]),
  resources: z.array(Resource),
  /** What a fleet host must offer. */
  labels: Strings,
  budget: Budget,
  /** The least successful work that a task must have behind it before it is accepted. */
  activeTimeMs: Milliseconds,
  timeouts: z.strictObject({ turnMs: Milliseconds, idleMs: Milliseconds, heartbeatMs: Milliseconds }),
  /** Forget what earlier runs of this objective retired. */
  again: z.boolean(),
  advisor: AdvisorSettings,
  mcp: z.array(McpServer),
  visual: VisualSettings.nullable(),
  /** Files from outside the baseline that were frozen with the contract, by the name the settings gave them. */
  frozen: z.record(z.string(), Artifact),
  sinks: z.array(Sink),
  origin: Origin.nullable(),
});
export type Contract = z.infer<typeof Contract>;

export const SignedContract = z.strictObject({ contract: Contract, digest: Digest, signature: z.string() });
export type SignedContract = z.infer<typeof SignedContract>;
