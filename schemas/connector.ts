import * as z from "zod";
import { Count } from "./primitives.ts";

const Variable = z.string().regex(/^[A-Za-z_]\w*$/, "must be the name of an environment variable, never its value");

const GitHub = z.strictObject({
  repository: z
    .string()
    .regex(/^[\w.-]+\/[\w.-]+$/, "must be OWNER/NAME")
    .optional()
    .describe("Default: from the remote `origin`"),
  api: z.url().optional().describe("Default: github.com's, or HOST/api/v3 for an Enterprise remote"),
  tokenEnv: Variable.default("GITHUB_TOKEN"),
});
export type GitHubSettings = z.infer<typeof GitHub>;

/** Where work items come from. */
export const Source = z.union([
  z.strictObject({
    github: GitHub.extend({
      label: z.string().default("loopforge"),
      authors: z.enum(["writers", "anyone"]).default("writers"),
    }).prefault({}),
  }),
  z.strictObject({ file: z.string().describe("A Markdown task list") }),
  z.strictObject({ command: z.string().describe("Prints one JSON work item per line") }),
]);
export type Source = z.infer<typeof Source>;

/** A place that is told when a run needs a person or ends. */
export const Sink = z.union([
  z.strictObject({
    github: GitHub.extend({
      pullRequest: z.boolean().default(false).describe("Push the branch of a completed run, and open a pull request"),
      remote: z.string().optional().describe("The URL to push to. Default: that of `origin`"),
      base: z.string().optional().describe("Default: the branch that the run started on"),
    }).prefault({}),
  }),
  z.strictObject({ command: z.string().describe("Gets the event as JSON on stdin") }),
  z.strictObject({ webhook: z.strictObject({ url: z.url(), secretEnv: Variable }) }),
  z.strictObject({ slack: z.strictObject({ urlEnv: Variable.default("SLACK_WEBHOOK_URL") }).prefault({}) }),
  z.strictObject({ desktop: z.literal(true) }),
  z.strictObject({ board: z.string().describe("A Markdown file that is rewritten with every run's state") }),
]);
export type Sink = z.infer<typeof Sink>;

export const MAX_ITEM_BYTES = 200_000;

/** Its text is data: it becomes an objective, and never a setting. */
export const WorkItem = z.object({
  id: z.union([z.string().min(1).max(200), z.number()]).transform(String),
  title: z.string().min(1).max(1_000),
  body: z
    .string()
    .max(MAX_ITEM_BYTES)
    .nullish()
    .transform((body) => body ?? ""),
});
export type WorkItem = z.infer<typeof WorkItem>;

/** The work item that a run was started for. */
export const Origin = z.strictObject({ watcher: z.string().nullable(), item: z.string(), issue: Count.nullable() });
export type Origin = z.infer<typeof Origin>;
