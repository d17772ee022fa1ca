import type { Task } from "../../schemas/contract.ts";
import type { TaskRef } from "../../schemas/observation.ts";
import { readArtifact } from "./artifacts.ts";
import type { Run } from "./run.ts";

/** The task that repairs a graph whose parts landed and whose whole did not pass. */
export const FINISH = "finish";

/** A task's text and terms, from the contract or from the plan that made it. */
export function taskOf(run: Run, { id, plan }: TaskRef): Task {
  const { tasks, objective } = run.contract;
  if (id === FINISH) return { id, objective, needs: [], scope: null, checks: [], source: null, covers: [] };
  const source: Task[] = plan ? JSON.parse(readArtifact(run, plan).toString()) : tasks;
  const task = source.find((candidate) => candidate.id === id);
  if (!task) throw new Error(`Run ${run.id} has no task ${id}`);
  return task;
}
