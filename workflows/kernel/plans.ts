import type { Task } from "../../schemas/contract.ts";
import { liesWithin } from "./run/overlap.ts";

/** The most tasks that a planner may propose at once. */
export const MAX_PLANNED_TASKS = 50;
const RESERVED = ["run", "finish"];

export interface PlanFlaw {
  /** The place in the list of the task to look at. */
  index: number;
  message: string;
}

/** What keeps a list of tasks from being a graph. */
export function graphFlaw(tasks: Pick<Task, "id" | "needs">[]): PlanFlaw | null {
  const places = new Map<string, number>();
  for (const [index, { id }] of tasks.entries()) {
    const flaw = (what: string): PlanFlaw => ({ index, message: `the task id "${id.slice(0, 80)}" ${what}` });
    if (!/^[A-Za-z0-9][\w.-]{0,63}$/.test(id))
      return flaw("must be at most 64 letters, digits, dots, dashes or underscores");
    if (RESERVED.includes(id.toLowerCase())) return flaw("is reserved");
    // Ids name files, and some file systems ignore case.
    if (places.has(id.toLowerCase())) return flaw("is repeated");
    places.set(id.toLowerCase(), index);
  }
  const byId = new Map(tasks.map((task) => [task.id, task]));
  for (const [index, { id, needs }] of tasks.entries()) {
    const unknown = needs.find((need) => !byId.has(need));
    if (unknown !== undefined) return { index, message: `the task "${id}" needs "${unknown}", which is not a task` };
  }
  const done = new Set<string>();
  const cycleFrom = (id: string, path: string[]): string[] | null => {
    if (done.has(id)) return null;
    if (path.includes(id)) return [...path.slice(path.indexOf(id)), id];
    path.push(id);
    for (const need of byId.get(id)?.needs ?? []) {
      const cycle = cycleFrom(need, path);
      if (cycle) return cycle;
    }
    done.add(path.pop() ?? "");
    return null;
  };
  for (const { id } of tasks) {
    const cycle = cycleFrom(id, []);
    if (cycle)
      return {
        index: places.get(cycle[0]?.toLowerCase() ?? "") ?? 0,
        message: `these tasks need each other in a cycle: ${cycle.join(" -> ")}`,
      };
  }
  return null;
}

/** What keeps a model's plan from being used: it must be a bounded graph that covers every requirement, within the scope. */
export function plannedFlaw(tasks: Task[], requirements: number[], scope: string[]): string | null {
  if (tasks.length === 0 || tasks.length > MAX_PLANNED_TASKS) return `a plan must have 1 to ${MAX_PLANNED_TASKS} tasks`;
  const flaw = graphFlaw(tasks);
  if (flaw) return flaw.message;
  const covered = new Set(tasks.flatMap(({ covers }) => covers));
  const missed = requirements.filter((number) => !covered.has(number));
  if (missed.length > 0) return `no task covers requirement ${missed.join(", ")}`;
  if (covered.size > requirements.length) return "a task covers a requirement that does not exist";
  const reaching = tasks.find((task) => task.scope?.some((glob) => !liesWithin(glob, scope)));
  return reaching ? `the scope of "${reaching.id}" reaches beyond ${scope.join(", ")}` : null;
}
