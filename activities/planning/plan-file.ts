import { basename } from "node:path";
import { stringify } from "yaml";
import type { Task } from "../../schemas/contract.ts";
import { MAX_TASKS, PlanFile, Settings, type TaskSetting } from "../../schemas/settings.ts";
import { UserError } from "../../schemas/user-error.ts";
import { graphFlaw } from "../../workflows/kernel/plans.ts";
import { counted } from "../report/words.ts";
import { parseYaml } from "../settings/document.ts";
import { splitFrontMatter } from "../settings/files.ts";
import { readUserFile } from "../settings/text.ts";

export interface UserPlan {
  settings: Settings;
  objective: string;
  context: string;
  tasks: TaskSetting[];
}

/** A YAML plan or a Markdown task list, checked as a graph. */
export async function readPlanFile(path: string): Promise<UserPlan> {
  const text = readUserFile(path);
  const { plan, where } = /\.(ya?ml|json)$/i.test(path) ? fromYaml(text, path) : await fromMarkdown(text, path);
  if (plan.tasks.length === 0) {
    throw new UserError(
      `${path} has no tasks that are open.`,
      "In YAML, list them under `tasks`, each with `id` and `objective`. In Markdown, write each as `- [ ] text`.",
    );
  }
  const flaw = graphFlaw(plan.tasks.map(({ id, needs = [] }) => ({ id, needs })));
  if (flaw)
    throw new UserError(
      `${where(flaw.index)}: ${flaw.message}.`,
      "Give each task an id of its own, and let `needs` name only other tasks, with no cycle.",
    );
  return plan;
}

export function planAsYaml(objective: string, tasks: Task[]): string {
  const listed = tasks.map(({ id, objective: text, needs, scope }) => ({
    id,
    objective: text,
    needs: needs.length > 0 ? needs : undefined,
    scope,
  }));
  return stringify({ objective, tasks: listed });
}

interface Located {
  plan: UserPlan;
  where(index: number): string;
}

function fromYaml(text: string, path: string): Located {
  const { value, where } = parseYaml(text, PlanFile, path);
  const { objective, tasks = [], ...settings } = value;
  const items = tasks.map((task) => `- ${task.objective.trim().replaceAll("\n", "\n  ")}`);
  const whole = objective ?? [`The ${counted(tasks.length, "task")} of ${basename(path)}\n`, ...items].join("\n");
  return {
    plan: { settings, objective: whole, context: objective ?? "", tasks },
    where: (index) => where(["tasks", index]),
  };
}

async function fromMarkdown(text: string, path: string): Promise<Located> {
  const { settings, body, bodyLine } = splitFrontMatter(text, Settings, path);
  const tooMany = (body.match(/^\s*(?:[-*+]|\d+[.)])\s*\[ ?\]/gm) ?? []).length > MAX_TASKS;
  if (tooMany)
    throw new UserError(`${path} has more than ${MAX_TASKS} tasks, which is the limit.`, "Split it into several runs.");
  const { tasks: all, preamble } = (await import("./task-list.ts")).parseTaskList(body, path, bodyLine);
  const open = all.filter(({ done }) => !done);
  const tasks = open.map(({ id, objective, needs, scope, checks }) => ({ id, objective, needs, scope, checks }));
  return {
    plan: { settings, objective: body, context: preamble, tasks },
    where: (index) => `${path}:${open[index]?.line} (line ${open[index]?.line})`,
  };
}
