import { existsSync } from "node:fs";
import type { Agent, AgentKind, Contract } from "../../schemas/contract.ts";
import { programsOnPath } from "../programs.ts";
import type { Adapter, Environment } from "./adapter.ts";
import { claude } from "./adapters/claude.ts";
import { codex } from "./adapters/codex.ts";
import { gemini } from "./adapters/gemini.ts";
import { opencode } from "./adapters/opencode.ts";

export type CliName = Exclude<AgentKind, "command">;

/** In the order that they are preferred in. */
export const ADAPTERS: Record<CliName, Adapter> = { claude, codex, gemini, opencode };

export function adapterOf({ use }: Agent): Adapter | null {
  return use === "command" ? null : ADAPTERS[use];
}

export function installedAgents(env: NodeJS.ProcessEnv = process.env): CliName[] {
  return (Object.keys(ADAPTERS) as CliName[]).filter((name) => programsOnPath(name, env.PATH).length > 0);
}

export function agentsOf({ makers, reviewer, planner }: Pick<Contract, "makers" | "reviewer" | "planner">): Agent[] {
  return [...makers, reviewer, planner].filter((agent) => agent !== null);
}

export function agentLabel({ use, command, model, effort }: Agent): string {
  return [command === null ? use : `command \`${command.split("\n")[0]?.slice(0, 60)}\``, model, effort]
    .filter(Boolean)
    .join(", ");
}

/** Which key or login a call will be billed to. */
export function billingOf(agent: Agent, env: Environment): string | null {
  const adapter = adapterOf(agent);
  if (!adapter) return null;
  const key = adapter.keys(env).find((name) => env[name]);
  const login = Object.values(adapter.logins(env)).find((path) => existsSync(path));
  if (key)
    return `the API key or token in ${key}${login ? `, and not your stored login (unset ${key} to use that)` : ""}`;
  return login
    ? `your stored login (${login})`
    : `whatever ${agent.use} finds by itself: there is no key in the environment and no login file`;
}
