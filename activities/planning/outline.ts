import type { Task } from "../../schemas/contract.ts";
import type { TaskOutline } from "../../schemas/observation.ts";
import type { Artifact } from "../../schemas/primitives.ts";
import type { Run } from "../evidence/run.ts";
import { digestOf } from "../evidence/signing.ts";

/** What the kernel is to know of a task. Its strategy leaves out its id, its model and any wording that a model chose. */
export function outlineOf({ contract }: Run, task: Task, plan: Artifact | null): TaskOutline {
  const { network, env, read, amend, tolerate, protect, sandbox, resources, setup, borrow, holdout, visual } = contract;
  const source = task.source ?? task.objective;
  const covers = task.covers.length > 0 ? task.covers : requirementsOf(source).map((_, index) => index + 1);
  const strategy = digestOf({
    requirements: [source.trim(), covers.toSorted()],
    authority: [network, env, read, amend, sandbox],
    resources: [resources, setup, borrow],
    surface: (task.scope ?? contract.scope).toSorted(),
    oracle: [
      [...contract.checks, ...task.checks].map((check) => check.run),
      tolerate,
      protect,
      holdout?.tree ?? null,
      visual,
    ],
  });
  return { id: task.id, plan, needs: task.needs, scope: task.scope, hasChecks: task.checks.length > 0, strategy };
}

/** The items of the objective's list, or the whole of it if it has none. */
export function requirementsOf(objective: string): string[] {
  const items = [...objective.matchAll(/^(?:[-*+]|\d+[.)])[ \t]+(\S.*)/gm)].map(([, text = ""]) => text.trim());
  return items.length > 1 ? items : ["The whole objective."];
}
