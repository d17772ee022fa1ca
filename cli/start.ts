import { join } from "node:path";
import { agentLabel, agentsOf, billingOf } from "../activities/agents/registry.ts";
import { listed } from "../activities/checks/standing.ts";
import type { Run } from "../activities/evidence/run.ts";
import type { Location } from "../activities/git/repository.ts";
import { onCluster } from "../activities/installation.ts";
import { readSummary, type Summary } from "../activities/report/summary.ts";
import { counted, dollars, duration, titleOf } from "../activities/report/words.ts";
import { validate } from "../activities/settings/document.ts";
import { mergeSettings, readSettings } from "../activities/settings/files.ts";
import { prepareRun, type RunRequest } from "../activities/settings/prepare.ts";
import { Settings } from "../schemas/settings.ts";
import { withConnection } from "./connect.ts";
import { followRun } from "./follow.ts";
import { printJson, say, streamFor } from "./output.ts";

/** The flags that `run` and `graph` share. */
export interface StartOptions {
  file?: string;
  check?: string[];
  agent?: string[];
  reviewer?: string;
  scope?: string[];
  tolerate?: string[];
  attempts?: number;
  candidates?: number;
  parallel?: number;
  pick?: string;
  dirty?: "include" | "ignore";
  again?: boolean;
  pr?: boolean;
  detach?: boolean;
  json?: boolean;
}

/** The repository's settings, then the file's, then the flags. */
export function settingsFor(location: Location, fromFile: Settings, options: StartOptions): Settings {
  const { check: checks, agent, reviewer, tolerate, attempts, candidates, parallel, pick } = options;
  const scope = options.scope?.map((glob) =>
    glob.replace(/^(!?)(.*)$/s, (_, not, rest) => `${not}${join(location.subfolder, rest)}`),
  );
  const given = {
    checks,
    agent,
    reviewer,
    scope,
    tolerate,
    candidates,
    parallel,
    pick,
    budget: attempts === undefined ? undefined : { attempts },
  };
  const flags = validate(JSON.parse(JSON.stringify(given)), Settings, () => "The command line");
  const settings = mergeSettings(readSettings(location.path), fromFile, flags);
  return options.pr ? withGitHub(settings, true) : settings;
}

/** Adds the GitHub sink, or turns on the pull request in the one that is set. */
export function withGitHub(settings: Settings, pullRequest: boolean): Settings {
  const sinks = settings.notify ?? [];
  const [own = { tokenEnv: "GITHUB_TOKEN", pullRequest }] = sinks.flatMap((sink) =>
    "github" in sink ? sink.github : [],
  );
  return {
    ...settings,
    notify: [
      ...sinks.filter((sink) => !("github" in sink)),
      { github: { ...own, pullRequest: own.pullRequest || pullRequest } },
    ],
  };
}

/** Freezes a run, says what was agreed, starts it, and follows it unless it is detached. */
export function startRun(request: Omit<RunRequest, "env">, options: StartOptions): Promise<Summary> {
  const stream = streamFor(options);
  const { dirty, again, file } = options;
  return withConnection(async (connection) => {
    const run = await prepareRun({
      dirty,
      again,
      file,
      ...request,
      env: process.env,
      say: (line) => say(process.stderr, line),
    });
    say(stream, ...contractLines(run), "");
    const starting = connection.start(run.id);
    if (!options.detach) {
      // A Ctrl-C from here on is a pause, even before the service has answered.
      const started = {
        ...connection,
        attend: (id: string, signal: AbortSignal) => starting.then(() => connection.attend(id, signal)),
      };
      starting.catch(() => {});
      return followRun(started, run.id, options);
    }
    await starting;
    say(stream, `Started. Follow it with \`loopforge wait ${run.id}\`.`);
    const summary = readSummary(run.id);
    if (options.json) printJson(summary);
    return summary;
  });
}

function contractLines({ id, contract, env }: Run): string[] {
  const { makers, reviewer, checks, tasks, budget, repository, scope, holdout, sandbox, presets, candidates } =
    contract;
  const billing = onCluster()
    ? []
    : agentsOf(contract).flatMap((agent) =>
        billingOf(agent, env) ? `${agent.use} bills ${billingOf(agent, env)}` : [],
      );
  const unchecked = tasks.some((task) => task.checks.length > 0)
    ? "each task's own"
    : "none are set or declared, so a reviewer or you must judge the result";
  const rows: [string, unknown][] = [
    [
      "maker",
      `${makers.map(agentLabel).join(", then ")}${candidates > 1 ? `, as ${candidates} competing candidates` : ""}`,
    ],
    ...[...new Set(billing)].map((line): [string, string] => ["billing", line]),
    ["reviewer", reviewer ? agentLabel(reviewer) : "none"],
    [
      "checks",
      `${checks.map((check) => titleOf(check.run, 80)).join("; ") || unchecked}${holdout ? "; and held-out checks" : ""}`,
    ],
    [
      "tasks",
      contract.kind === "graph" &&
        (tasks.length > 0 ? `${tasks.length}, at most ${contract.parallel} at once` : "to be planned"),
    ],
    ["scope", scope.map((glob) => (glob === "**" ? "the whole repository" : glob)).join(", ")],
    ["presets", presets.map(({ name }) => name).join(", ")],
    [
      "budget",
      `${counted(budget.attempts, "attempt")}${contract.kind === "graph" ? " for each task" : ""}, ${duration(budget.timeMs)}, ${dollars(budget.costUsd)}`,
    ],
    [
      "baseline",
      `${repository.head.slice(0, 8)}${repository.baseline === repository.head ? "" : ", with your uncommitted work"}`,
    ],
    ["left out", repository.leftOut.length > 0 && `uncommitted: ${listed(repository.leftOut)}`],
    ["sandbox", sandbox === "none" && "none: agents and checks run with your full rights"],
  ];
  return [
    `Run ${id}: ${titleOf(contract.objective, 100)}`,
    ...rows.filter(([, text]) => text).map(([name, text]) => `  ${name.padEnd(9)} ${text}`),
  ];
}
