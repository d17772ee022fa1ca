import type { Task } from "../../schemas/contract.ts";
import type { Plan } from "../../schemas/effect.ts";
import { PlanEnvelope } from "../../schemas/envelope.ts";
import type { PlanReceipt, Unsealed } from "../../schemas/receipt.ts";
import { MAX_PLANNED_TASKS, plannedFlaw } from "../../workflows/kernel/plans.ts";
import { askAgent } from "../agents/ask.ts";
import { keepContent } from "../evidence/artifacts.ts";
import type { Run } from "../evidence/run.ts";
import { taskOf } from "../evidence/tasks.ts";
import type { Job } from "../job.ts";
import { outlineOf, requirementsOf } from "./outline.ts";

/** Asks the planner for the first plan, or for the successors of a task whose strategy retired. */
export async function plan(
  run: Run,
  job: Job,
  { replaces, base, taken, invalid, limit }: Plan,
): Promise<Unsealed<PlanReceipt>> {
  const { contract } = run;
  if (!contract.planner) throw new Error("A plan was asked for, and the contract has no planner");
  const old = replaces && taskOf(run, replaces.task);
  const source = old ? (old.source ?? old.objective) : contract.objective;
  const scope = old?.scope ?? contract.scope;
  const requirements = requirementsOf(source).map((text, index) => ({ number: index + 1, text }));
  const due = old?.covers.length ? old.covers : requirements.map(({ number }) => number);
  const answer = await askAgent(run, job, {
    agent: contract.planner,
    role: "planner",
    task: old?.id ?? "run",
    attempt: 1,
    commit: base,
    schema: PlanEnvelope,
    images: [],
    limit,
    view: {
      objective: source,
      requirements,
      numbers: due.join(", "),
      retired: old && { objective: old.objective, reason: replaces?.reason },
      most: MAX_PLANNED_TASKS,
      scope: scope.join(", "),
      checks: contract.checks.map((check) => check.run),
      taken: taken.slice(0, 200).join(", "),
      invalid,
    },
  });
  const receipt = { kind: "plan", replaces: old?.id ?? null, call: answer.call } as const;
  if ("invalid" in answer) return { ...receipt, tasks: null, invalid: answer.invalid };
  const proposed = answer.value.tasks.map(
    (task): Task => ({ ...task, source, checks: [], covers: due.length === 1 ? due : task.covers }),
  );
  const flaw = plannedFlaw(proposed, due, scope);
  if (flaw) return { ...receipt, tasks: null, invalid: flaw };
  const tasks = old?.checks.length ? withChecksAtEnd(proposed, old) : proposed;
  const artifact = keepContent(run, "plan.json", JSON.stringify(tasks));
  return { ...receipt, tasks: tasks.map((task) => outlineOf(run, task, artifact)), invalid: null };
}

/** A split task's own checks still have to pass: for a successor that nothing needs, which waits for all the others. */
function withChecksAtEnd(tasks: Task[], { checks }: Task): Task[] {
  const last = tasks.findLast(({ id }) => !tasks.some(({ needs }) => needs.includes(id)));
  const needs = tasks.filter((task) => task !== last).map(({ id }) => id);
  return tasks.map((task) => (task === last ? { ...task, checks, needs } : task));
}
