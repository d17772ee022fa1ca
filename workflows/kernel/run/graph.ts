import type { TaskOutline, TaskRef } from "../../../schemas/observation.ts";
import { findTask, type LaneNode, type OpenRun, type TaskNode } from "./state.ts";

/** Adds tasks. Successors share what the task they replace has left, and its dependants wait for all of them. */
export function tasksAdded(state: OpenRun, outlines: TaskOutline[], replaces: string | null): OpenRun {
  const old = replaces === null ? undefined : findTask(state, replaces);
  const share = old ? Math.floor(attemptsLeft(state, old) / outlines.length) : state.budget.attempts;
  const added = outlines.map((outline) => ({
    ...taskNode(outline, outline.id === state.brief.finish.id ? 1 : state.brief.policy.candidates),
    attemptsWithheld: state.budget.attempts - share,
    generation: old ? old.generation + 1 : 0,
  }));
  const kept = state.tasks.map((task): TaskNode => {
    if (task === old) return { ...task, status: "replaced" };
    if (!old || !task.needs.includes(old.id)) return task;
    return { ...task, needs: [...task.needs.filter((id) => id !== old.id), ...outlines.map(({ id }) => id)] };
  });
  return { ...state, tasks: ranked([...kept, ...added]) };
}

export function attemptsAllowed(state: OpenRun, task: TaskNode): number {
  return state.budget.attempts - task.attemptsWithheld;
}

export function attemptsLeft(state: OpenRun, task: TaskNode): number {
  return attemptsAllowed(state, task) - Math.max(0, ...task.lanes.map((lane) => lane.attempts));
}

/** A loop's own task faces the run's checks itself, so it needs no merge and no check of the whole. */
export function isWholeRun(state: OpenRun, task: TaskNode): boolean {
  return state.brief.policy.kind === "loop" && task.id === state.brief.tasks[0]?.id;
}

export function refOf({ id, plan }: TaskOutline): TaskRef {
  return { id, plan };
}

function taskNode(outline: TaskOutline, candidates: number): TaskNode {
  const names =
    candidates === 1 ? [outline.id] : Array.from({ length: candidates }, (_, i) => `${outline.id}+${i + 1}`);
  return {
    ...outline,
    status: "open",
    rank: 1,
    lanes: names.map(laneNode),
    attemptsWithheld: 0,
    generation: 0,
    winner: null,
    acceptance: null,
    evidence: null,
    repair: null,
    repairs: 0,
    reason: null,
    retired: false,
  };
}

function laneNode(name: string): LaneNode {
  return {
    name,
    opening: 0,
    order: null,
    clockMs: 0,
    halting: false,
    losses: 0,
    base: null,
    attempts: 0,
    outcome: null,
    answer: null,
    steersSent: [],
  };
}

function ranked(tasks: TaskNode[]): TaskNode[] {
  const dependants = new Map(tasks.map((task): [string, string[]] => [task.id, []]));
  for (const task of tasks) for (const need of task.needs) dependants.get(need)?.push(task.id);
  const ranks = new Map<string, number>();
  const rankOf = (id: string): number => {
    const rank = ranks.get(id) ?? 1 + Math.max(0, ...(dependants.get(id) ?? []).map(rankOf));
    ranks.set(id, rank);
    return rank;
  };
  return tasks.map((task) => ({ ...task, rank: rankOf(task.id) }));
}
