import { existsSync, realpathSync } from "node:fs";
import { join, resolve } from "node:path";
import { AdvisorSettings } from "../../schemas/advice.ts";
import type { Check, Contract, Task } from "../../schemas/contract.ts";
import type { CheckSetting, Settings, TaskSetting } from "../../schemas/settings.ts";
import { UserError } from "../../schemas/user-error.ts";
import { parseSettings } from "../agents/user-settings.ts";
import { HELD_OUT } from "../checks/execute.ts";
import { titleOf } from "../report/words.ts";
import { expandHome } from "../sandbox/confinement.ts";
import type { ReadFile } from "../workspace/manifests.ts";
import { durationMs, readUserFile } from "./text.ts";

export const CHECK_TIMEOUT = "10m";

/** The run's checks and its tasks, with a name for every check that no other has. */
export function checksAndTasks(shared: CheckSetting[], tasks: TaskSetting[]): Pick<Contract, "checks" | "tasks"> {
  const names = new Set([HELD_OUT]);
  const checkOf = (setting: CheckSetting, prefix: string): Check => {
    const given = typeof setting === "string" ? { run: setting } : setting;
    const wanted = `${prefix}${given.name ?? titleOf(given.run, 60)}`;
    let name = wanted;
    for (let count = 2; names.has(name); count++) name = `${wanted} (${count})`;
    names.add(name);
    return {
      name,
      run: given.run,
      report: given.report ?? "auto",
      timeoutMs: durationMs(given.timeout ?? CHECK_TIMEOUT),
      network: (given.network ?? []).map(hostOf),
    };
  };
  return {
    checks: shared.map((check) => checkOf(check, "")),
    tasks: tasks.map(({ id, objective, needs = [], scope, checks = [] }): Task => {
      const own = checks.map((check) => checkOf(check, `${id}: `));
      return {
        id,
        objective,
        needs: [...new Set(needs)],
        scope: scope?.length ? scope : null,
        checks: own,
        source: null,
        covers: [],
      };
    }),
  };
}

/** The terms that follow from the settings alone, with their defaults. */
export function plainTerms(settings: Settings, root: string, env: Record<string, string>) {
  const { budget = {}, timeouts = {}, mcp = [] } = settings;
  const existing = (key: string, path: string): string => {
    const full = resolve(root, expandHome(path, { env }));
    if (!existsSync(full))
      throw new UserError(
        `\`${key}\` names ${path}, which does not exist.`,
        "Correct the path. It counts from the repository's root.",
      );
    return full;
  };
  return {
    rubric: (settings.rubric ?? []).map((path) => ({ path, text: readUserFile(existing("rubric", path)) })),
    read: (settings.read ?? []).map((path) => (process.env.TEMPORAL_ADDRESS ? path : existing("read", path))),
    parallel: settings.parallel ?? 8,
    candidates: settings.candidates ?? 1,
    pick: settings.pick ?? "first",
    protect: settings.protect ?? [],
    amend: settings.amend ?? [],
    tolerate: settings.tolerate ?? [],
    sizeLimit: { files: 2_000, bytes: 50 * 2 ** 20, ...settings.sizeLimit },
    setup: settings.setup ?? null,
    borrow: settings.borrow ?? null,
    env: [...new Set([...(settings.env ?? []), ...mcp.flatMap((server) => server.env)])],
    network: (settings.network ?? []).map(hostOf),
    sandbox: settings.sandbox ?? "auto",
    resources: settings.resources ?? [],
    labels: settings.labels ?? [],
    budget: {
      attempts: budget.attempts ?? 10,
      timeMs: durationMs(budget.time ?? "8h"),
      costUsd: budget.cost ?? 20,
      tokens: budget.tokens ?? 20_000_000,
    },
    activeTimeMs: durationMs(settings.activeTime ?? ""),
    timeouts: {
      turnMs: durationMs(timeouts.turn ?? "2h"),
      idleMs: durationMs(timeouts.idle ?? "20m"),
      heartbeatMs: durationMs(timeouts.heartbeat ?? "10s"),
    },
    advisor: settings.advisor ?? AdvisorSettings.parse({}),
    mcp,
    visual: settings.visual ?? null,
  } satisfies Partial<Contract>;
}

export function holdoutFolder({ holdout }: Settings, root: string, env: Record<string, string>): string | null {
  if (!holdout) return null;
  const from = resolve(root, expandHome(holdout.from, { env }));
  if (!existsSync(join(from, "/")))
    throw new UserError(
      `\`holdout.from\` names ${holdout.from}, which is not a folder.`,
      "Correct the path. It counts from the repository's root.",
    );
  if (/^\/|(^|\/)\.\.(\/|$)|^\.?\/?$/.test(holdout.into))
    throw new UserError("`holdout.into` must be a folder inside the repository.", "Use a path such as `holdout`.");
  return realpathSync(from);
}

/** The paths that the repository's own agent settings forbid editing, as globs taken from the scope. They bind every maker. */
export async function deniedEdits(read: ReadFile): Promise<string[]> {
  const path = ".claude/settings.json";
  const rules: unknown = parseSettings(path, await read(path)).permissions?.deny;
  const globs = (Array.isArray(rules) ? rules : []).flatMap(
    (rule) => /^(?:Edit|Write)\((?!\/\/|~)(.+)\)$/.exec(rule)?.[1] ?? [],
  );
  return globs.map((glob) => `!${glob.includes("/") ? glob.replace(/^\.?\//, "") : `**/${glob}`}`);
}

function hostOf(grant: string): string {
  return grant.replace(/^https?:\/\/|\/$/g, "").toLowerCase();
}
