import { existsSync } from "node:fs";
import { UserError } from "../../schemas/user-error.ts";
import { runDir } from "../evidence/run.ts";
import { listIfPresent } from "../files.ts";
import { home } from "../installation.ts";
import { readSummary, type Summary } from "./summary.ts";

export interface RunFilter {
  state?: string;
  agent?: string;
  /** A repository's name, path or key. */
  repository?: string;
}

/** A watcher's pass has a store of its own among the runs, and is not one of them. */
export const PASS_PREFIX = "pass-";

function runIds(start = ""): string[] {
  return listIfPresent(home("runs")).filter(
    (id) => id.startsWith(start) && !id.startsWith(PASS_PREFIX) && existsSync(runDir(id, "contract.json")),
  );
}

/** Newest first. */
export function listRuns({ state, agent, repository }: RunFilter): Summary[] {
  const readable = runIds().flatMap((id) => {
    try {
      return readSummary(id);
    } catch (error) {
      console.error(`Run ${id} cannot be read (${(error as Error).name}). See \`loopforge verify ${id}\`.`);
      return [];
    }
  });
  return readable
    .filter(
      (run) =>
        (!state || run.state === state) &&
        (!agent || run.agent === agent) &&
        (!repository || Object.values(run.repository).includes(repository)),
    )
    .sort((a, b) => b.createdAt - a.createdAt);
}

/** The one run whose id starts with `prefix`, or whose branch this is. */
export function resolveRun(prefix: string): string {
  const start = /^loopforge\/.*-(\w+)$/.exec(prefix)?.[1] ?? prefix.toLowerCase();
  const matches = start ? runIds(start) : [];
  if (matches.length > 1)
    throw new UserError(
      `"${prefix}" is the start of several runs: ${matches.slice(0, 5).join(", ")}.`,
      "Give more of the id.",
    );
  if (!matches[0]) throw new UserError(`There is no run ${prefix}.`, "See `loopforge list`.");
  return matches[0];
}
