import { readSummary } from "../../activities/report/summary.ts";
import { counted, dollars } from "../../activities/report/words.ts";
import { UserError } from "../../schemas/user-error.ts";
import { printSummary } from "../outcome.ts";
import { printJson, say } from "../output.ts";
import { whichRun } from "../which-run.ts";

export async function status(given: string | undefined, options: { json?: boolean; task?: string }): Promise<void> {
  const summary = readSummary(await whichRun(given));
  if (options.task === undefined) return options.json ? printJson(summary) : printSummary(process.stdout, summary);
  const task = summary.tasks.find(({ id }) => id === options.task);
  if (!task) throw new UserError(`The run has no task ${options.task}.`, `See \`loopforge status ${summary.id}\`.`);
  const questions = summary.questions.filter((question) => question.task?.split("+")[0] === task.id);
  if (options.json) return printJson({ ...summary, tasks: [task], questions });
  const asked = questions.flatMap(({ summary: text, claim }) => [
    `  asks    ${text}`,
    ...(claim ? [`  claim   ${claim}`] : []),
  ]);
  say(
    process.stdout,
    `Task ${task.id} is ${task.state}. ${task.reason ?? ""}`,
    `  spent   ${counted(task.attempts, "attempt")}, ${dollars(task.costUsd)}`,
    ...asked,
  );
}
