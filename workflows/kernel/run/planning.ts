import type { RunEvent } from "../../../schemas/event.ts";
import type { TaskOutline } from "../../../schemas/observation.ts";
import { afterUnusableCall } from "../calls.ts";
import { isRetired } from "../convergence.ts";
import { attemptsLeft } from "./graph.ts";
import { raise } from "./question.ts";
import type { OpenRun, TaskNode } from "./state.ts";

/** How often a task and its successors may be split or reframed. */
const MAX_GENERATIONS = 2;

/** What the planner is wanted for: the first plan, or the successors of a task whose strategy retired. */
export function planWanted(state: OpenRun): { replaces: TaskNode | null } | null {
  if (!state.brief.policy.planned) return null;
  if (state.tasks.length === 0) return { replaces: null };
  const replaces = state.tasks.find(
    (task) =>
      task.status === "abandoned" &&
      task.retired &&
      task.id !== state.brief.finish.id &&
      task.generation < MAX_GENERATIONS &&
      attemptsLeft(state, task) > 0,
  );
  return replaces ? { replaces } : null;
}

export function judgePlan(state: OpenRun): RunEvent | null {
  const { plan } = state;
  if (!plan) return null;
  const replaces = state.tasks.find((task) => task.id === plan.replaces) ?? null;
  const invalid = plan.tasks ? flawOf(state, plan.tasks, replaces) : (plan.invalid ?? "it gave no envelope");
  if (plan.tasks && invalid === null) return { type: "tasks-added", tasks: plan.tasks, replaces: plan.replaces };
  const next = afterUnusableCall(state.calls, plan.call, invalid ?? "", state.now);
  if (next) return "retry" in next ? { type: "call-retried", ...next.retry } : raise(state, next.ask);
  const reason = `The planner gave no usable plan: ${invalid}`;
  if (!replaces) return { type: "run-settled", state: "abandoned", reason, fault: null };
  return { type: "task-abandoned", task: replaces.id, reason: `${replaces.reason} ${reason}`, retired: false };
}

function flawOf(state: OpenRun, tasks: TaskOutline[], replaces: TaskNode | null): string | null {
  const retired = tasks.find(({ strategy }) => isRetired(state.ledger[strategy] ?? state.brief.ledger[strategy]));
  if (retired) return `task ${retired.id} has the same requirements, scope and checks as a retired strategy`;
  const taken = tasks.find(({ id }) => state.tasks.some((task) => task.id === id));
  if (taken) return `the id ${taken.id} is taken`;
  const left = replaces ? attemptsLeft(state, replaces) : tasks.length;
  return tasks.length > left ? `it has ${tasks.length} tasks, and only ${left} attempts are left to share` : null;
}
