import * as z from "zod";
import { AdvisorSettings } from "./advice.ts";
import { Sink, Source } from "./connector.ts";
import { Independence } from "./contract.ts";
import { Preset } from "./preset.ts";
import { listOf, Name } from "./primitives.ts";
import { VisualSettings } from "./visual.ts";

// Settings as people write them. What they leave out is filled in when the contract is made.

export const MAX_TASKS = 1_000;

const Text = z.string().trim().min(1, "must not be empty");
const Words = listOf(Text);
const Duration = z
  .string({ error: "must be a time with its unit, such as 90s, 10m or 8h" })
  .regex(
    /^(\d+(\.\d+)? *(ms|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?) *)+$/i,
    "must be a time with its unit, such as 90s, 10m or 8h",
  )
  .refine((text) => /[1-9]/.test(text), "must be longer than nothing");
const Dollars = z.union([
  z.number().positive(),
  z
    .string()
    .regex(/^\$\d+(\.\d+)?$/)
    .transform((text) => Number(text.slice(1))),
]);
/** YAML reads a bare `true` as a boolean. */
const Command = z.union([Text, z.boolean().transform(String)]);
const Host = Text.regex(/^(https?:\/\/)?(\*|(\*\.)?[\w.-]+)(:\d{1,5})?\/?$/, "must be a host, *.domain or host:port");

const AgentName = z.enum(["claude", "codex", "gemini", "opencode"]);
const Agent = z.union([
  AgentName,
  z.strictObject({ use: AgentName, model: Text.optional(), effort: Text.optional() }),
  z.strictObject({ command: Command, model: Text.optional(), effort: Text.optional() }),
]);
export type AgentSetting = z.infer<typeof Agent>;
const OptionalAgent = z.union([z.literal("none"), Agent]);

const Check = z.union([
  Command,
  z.strictObject({
    name: Text.optional(),
    run: Command,
    report: z
      .union([
        z.enum(["auto", "none", "tap"]),
        z.strictObject({ junit: Text }),
        z.strictObject({ tap: z.unknown().nonoptional() }).transform(() => "tap" as const),
      ])
      .optional(),
    timeout: Duration.optional(),
    network: listOf(Host).optional(),
  }),
]);
export type CheckSetting = z.infer<typeof Check>;

export const Settings = z
  .strictObject({
    agent: listOf(Agent)
      .refine((list) => list.length > 0, "must name an agent")
      .describe("The maker. A list is a fallback order. Default: the first installed CLI"),
    reviewer: OptionalAgent.describe("Default: the maker's own CLI, cold. A command agent has none"),
    planner: OptionalAgent.describe("Plans, splits and reframes. Default in a graph: as for the reviewer"),
    rubric: Words.describe("Files that are added to the reviewer's rubric"),
    independence: Independence.describe("The least distance between maker and reviewer. Default: context"),
    checks: listOf(Check).describe("Commands that must pass. Default: what the manifests declare"),
    holdout: z
      .strictObject({ from: Text, into: Text.default("holdout"), run: Text, timeout: Duration.optional() })
      .describe("Checks that the maker never sees"),
    scope: Words.describe("What the maker may change. Default: everything"),
    protect: Words.describe("Files, or `file#key`s, that are added to the oracle"),
    amend: Words.describe("Oracle files that the maker may change"),
    tolerate: Words.describe("Checks or cases, red on the baseline, that may stay red"),
    sizeLimit: z
      .strictObject({ files: z.int().min(1), bytes: z.int().min(1) })
      .partial()
      .describe("Of one change. Default: 2,000 files and 50 MiB"),
    setup: z
      .union([z.string(), z.literal(false).transform(() => "")])
      .describe("Installs dependencies. Default: the presets'"),
    borrow: Words.describe("Ignored paths that appear copy-on-write. Default: the presets' dependency folders"),
    read: Words.describe("More folders to show, read-only"),
    env: listOf(Text.regex(/^[A-Za-z_]\w*$/, "must be a variable's name, with no value")).describe(
      "Variables to pass through",
    ),
    network: listOf(Host).describe("Hosts that the maker and set-up may reach"),
    sandbox: z.enum(["auto", "none"]).describe("Default: auto"),
    budget: z
      .strictObject({ attempts: z.int().min(1).max(10_000), time: Duration, cost: Dollars, tokens: z.int().min(1) })
      .partial()
      .describe(
        "Default: 10 attempts for each task, 8h, 20 US dollars, and 20 million tokens of agents that report no cost",
      ),
    activeTime: Duration.describe("The least successful work before a task is accepted"),
    timeouts: z
      .strictObject({ turn: Duration, idle: Duration, heartbeat: Duration })
      .partial()
      .describe("Default: 2h, 20m and 10s"),
    parallel: z.int().min(1).max(256).describe("Tasks at once. Default: 8"),
    candidates: z.int().min(1).max(8).describe("Competing makers for each task. Default: 1"),
    pick: z.enum(["first", "evidence", "user"]).describe("How the winning candidate is chosen. Default: first"),
    resources: z
      .array(
        z.strictObject({
          name: Name,
          probe: Command,
          acquire: Command,
          release: Command,
          limit: z.int().min(1).default(1),
        }),
      )
      .describe("Host resources that the checks and the maker need"),
    labels: Words.describe("What a fleet host must offer"),
    advisor: AdvisorSettings.describe("Advice for the maker"),
    mcp: z
      .array(
        z.strictObject({
          name: z.string().regex(/^[\w-]+$/),
          command: Text,
          args: z.array(z.string()).default([]),
          env: Words.default([]),
        }),
      )
      .describe("MCP servers, started inside the maker's sandbox"),
    visual: VisualSettings.describe("The visual gate"),
    notify: listOf(Sink).describe("Who is told when a run needs a person or ends"),
    presets: z
      .array(
        z.looseObject({ name: Text }).superRefine((preset, context) => {
          for (const issue of Preset.safeParse(preset).error?.issues ?? []) context.addIssue({ ...issue });
        }),
      )
      .describe("Fields that replace those of the preset with the same name, or new presets"),
  })
  .partial();
export type Settings = z.infer<typeof Settings>;

const TaskId = z.union([z.string(), z.int().transform(String)]);

export const TaskSetting = z.strictObject({
  id: TaskId,
  objective: z.string().refine((text) => text.trim() !== "", "must not be empty"),
  needs: listOf(TaskId).optional(),
  scope: Words.optional(),
  checks: listOf(Check).optional(),
});
export type TaskSetting = z.infer<typeof TaskSetting>;

export const PlanFile = Settings.extend({
  objective: z.string().optional().describe("What the tasks add up to"),
  tasks: z.array(TaskSetting).max(MAX_TASKS, `has more than ${MAX_TASKS} tasks, which is the limit`).optional(),
});

export const WatcherFile = Settings.extend({
  name: Name.optional().describe("Default: the file's name"),
  every: z.string().describe("An interval, a cron expression or `dynamic`"),
  timezone: Text.optional().describe("Of a cron expression. Default: this machine's"),
  source: Source.optional().describe("A connector that lists work items"),
  probe: Text.optional().describe("A command that prints one JSON work item per line"),
  triage: Agent.optional().describe("A read-only agent that takes, skips or escalates each item"),
  repair: z.boolean().optional().describe("Start a gated run to repair a probe that keeps failing"),
  stale: Duration.optional().describe("Report a source that has shown nothing new for this long"),
  perPass: z.int().min(1).max(100).optional().describe("Runs started in one pass. Default: 5"),
  concurrency: z.int().min(1).max(100).optional().describe("Open runs at once. Default: 5"),
  monthlyCap: Dollars.optional().describe(
    "No run starts once the installation has spent this in the month. Default: 200",
  ),
  expires: Duration.optional().describe("Default: 7d. `watch resume` renews it"),
});
export type WatcherFile = z.infer<typeof WatcherFile>;
