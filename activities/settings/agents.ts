import { existsSync } from "node:fs";
import { basename, isAbsolute, relative } from "node:path";
import type { Agent, Contract } from "../../schemas/contract.ts";
import type { AgentSetting, Settings } from "../../schemas/settings.ts";
import { UserError } from "../../schemas/user-error.ts";
import { ADAPTERS, adapterOf, agentLabel, agentsOf, installedAgents } from "../agents/registry.ts";
import { missingProgram, programsOf, scriptsOf } from "../checks/commands.ts";
import type { Listing } from "../git/trees.ts";
import { isProgram, programsOnPath } from "../programs.ts";
import { isWithin } from "../sandbox/confinement.ts";

type Roles = Pick<Contract, "makers" | "reviewer" | "planner" | "independence">;

export function rolesOf(settings: Settings, kind: Contract["kind"], env: NodeJS.ProcessEnv): Roles {
  const makers = (settings.agent ?? installedAgents(env).slice(0, 1)).map(agentOf);
  const [first] = makers;
  if (!first) {
    throw new UserError(
      `No agent is set, and no agent CLI is installed: none of ${Object.keys(ADAPTERS).join(", ")} is on PATH.`,
      `Install one (\`${ADAPTERS.claude.install}\`), or name any program in loopforge.yaml: \`agent: { command: ./my-agent }\`.`,
    );
  }
  const own = first.use === "command" ? null : { ...first, effort: null };
  const chosen = (setting: Settings["reviewer"], fallback: Agent | null): Agent | null =>
    setting === undefined ? fallback : setting === "none" ? null : agentOf(setting);
  const [reviewer, independence] = [chosen(settings.reviewer, own), settings.independence ?? "context"];
  const same = (maker: Agent): boolean =>
    reviewer?.use === maker.use &&
    reviewer.command === maker.command &&
    (reviewer.model === maker.model ||
      maker.use === "command" ||
      (independence === "provider" && maker.use !== "opencode"));
  if (independence !== "context" && (!reviewer || makers.every(same))) {
    throw new UserError(
      `\`independence: ${independence}\` needs a reviewer of another ${independence}, and ${reviewer ? `the reviewer is the maker's own (${agentLabel(reviewer)})` : "there is no reviewer"}.`,
      "Set `reviewer` to another agent or model, or lower `independence`.",
    );
  }
  return { makers, reviewer, planner: chosen(settings.planner, kind === "graph" ? own : null), independence };
}

export function agentOf(setting: AgentSetting): Agent {
  if (typeof setting === "string") return { use: setting, command: null, model: null, effort: null };
  const kind =
    "command" in setting ? { use: "command" as const, command: setting.command } : { use: setting.use, command: null };
  return { ...kind, model: setting.model ?? null, effort: setting.effort ?? null };
}

/** Refuses an agent that could not start here. */
export function requireAgents(contract: Contract, files: Listing, env: NodeJS.ProcessEnv): void {
  const { repository, presets } = contract;
  for (const agent of agentsOf(contract)) {
    const adapter = adapterOf(agent);
    if (adapter && programsOnPath(agent.use, env.PATH).length === 0) {
      throw new UserError(
        `The agent ${agent.use} is not installed: it is not on PATH.`,
        `Run \`${adapter.install}\`, or choose another with --agent or --reviewer.`,
      );
    }
    const command = agent.command ?? "";
    const program = missingProgram(command, env.PATH);
    const local = presets.some(({ path }) =>
      path.some((folder) => existsSync(`${repository.path}/${folder}/${program}`)),
    );
    if (program && !local) {
      throw new UserError(
        `The agent command \`${program}\` is not on PATH.`,
        "Install it, or correct `command` in the settings.",
      );
    }
    for (const { path } of scriptsOf(command, repository.subfolder, presets).filter(({ first }) => first)) {
      const outside = isAbsolute(path) && !isWithin(path, repository.path);
      const inner = isAbsolute(path) ? relative(repository.path, path) : path;
      const direct = programsOf(command)[0]?.endsWith(basename(path));
      if (direct && (outside ? existsSync(path) && !isProgram(path) : files.get(inner)?.mode === "100644")) {
        throw new UserError(
          `The agent command runs ${path}, which is not executable.`,
          "Run `chmod +x` on it and commit that, or put its interpreter in front.",
        );
      }
      if (
        outside
          ? existsSync(path)
          : files.has(inner) || (contract.borrow ?? []).length > 0 || inner.includes("node_modules/")
      )
        continue;
      throw new UserError(
        `The agent command runs ${path}, which ${outside ? "does not exist" : "the baseline does not have"}.`,
        outside
          ? "Correct `command` in the settings."
          : "Commit it, add it to `borrow`, or name a script outside the repository by its full path.",
      );
    }
  }
}
