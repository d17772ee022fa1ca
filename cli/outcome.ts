import { styleText } from "node:util";
import type { Summary } from "../activities/report/summary.ts";
import { counted, dollars, duration } from "../activities/report/words.ts";
import type { RunState } from "../schemas/decision.ts";
import { asksForRepair } from "../workflows/kernel/questions.ts";
import { plain } from "./output.ts";

const EXIT_CODES: Record<RunState, number> = {
  completed: 0,
  running: 0,
  abandoned: 1,
  stopped: 1,
  "cleanup-failed": 1,
  waiting: 3,
  paused: 130,
};
const COLOURS = {
  completed: "green",
  abandoned: "red",
  "cleanup-failed": "red",
  waiting: "yellow",
  paused: "yellow",
} as const;
const MAX_TASK_ROWS = 60;

export function exitCodeOf({ state, fault }: Summary): number {
  return fault ? 2 : EXIT_CODES[state];
}

/** A state in its colour, where the stream is a terminal. */
export function coloured(stream: NodeJS.WriteStream, state: string, text: string = state): string {
  const colour = COLOURS[state as keyof typeof COLOURS];
  return colour && stream.isTTY && !process.env.NO_COLOR
    ? styleText(["bold", colour], text, { validateStream: false })
    : text;
}

export function spendLine({ attempts, spent, budget, tasks }: Summary): string {
  const turns =
    tasks.length > 1 ? counted(attempts, "attempt") : `${attempts} of ${counted(budget.attempts, "attempt")}`;
  const tokens = spent.tokens > 0 ? `, and ${spent.tokens} of ${budget.tokens} tokens with no cost reported` : "";
  return `${turns}, ${duration(spent.timeMs)} of ${duration(budget.timeMs)}, ${dollars(spent.costUsd)} of ${dollars(budget.costUsd)}${tokens}`;
}

export function printSummary(stream: NodeJS.WriteStream, summary: Summary): void {
  const { id, state, reason, branch, tasks, questions, lostHosts } = summary;
  const width = Math.max(...tasks.map((task) => task.id.length));
  const rows =
    tasks.length > MAX_TASK_ROWS ? tasks.filter((task) => task.state !== "completed").slice(0, MAX_TASK_ROWS) : tasks;
  const lines = [
    ...(branch ? [`  branch  ${branch}`] : []),
    `  spent   ${spendLine(summary)}`,
    ...(lostHosts.length > 0 ? [`  hosts   lost, with their cleanup unproven: ${lostHosts.join(", ")}`] : []),
    ...(tasks.length > 1 ? rows : []).map(
      (task) =>
        `  task    ${task.id.padEnd(width)}  ${task.state}, ${counted(task.attempts, "attempt")}${task.successors.length > 0 ? `, by ${task.successors.join(", ")}` : task.reason ? `: ${task.reason}` : ""}`,
    ),
    ...questions.flatMap(({ task, summary: text, claim }) => [
      ...(reason.includes(text) ? [] : [`  asks    ${task ?? "the run"}: ${text}`]),
      ...(claim
        ? claim
            .split("\n")
            .slice(0, 12)
            .map((line, index) => `  ${index === 0 ? "claim" : "     "}   ${line}`)
        : []),
    ]),
    ...nextSteps(summary).map((step, index) => `  ${index === 0 ? "next" : "    "}    ${step}`),
  ];
  stream.write(
    `Run ${id} ${state === "cleanup-failed" ? "ended as" : "is"} ${coloured(stream, state)}. ${plain([reason, ...lines].join("\n"))}\n`,
  );
}

function nextSteps({ id, state, branch, reason, questions, fault, attempts }: Summary): string[] {
  const step = (command: string, what: string): string => `${`loopforge ${command}`.padEnd(36)}  # ${what}`;
  const [question] = questions;
  const at = `${id}${questions.length > 1 && question?.task ? ` --task ${question.task}` : ""}`;
  if (fault) return [fault.fix];
  if (state === "running") return [step(`wait ${id}`, "follow it")];
  if (state === "paused") return [step(`resume ${id}`, "go on")];
  if (state === "cleanup-failed") return [step(`stop ${id}`, "try the cleanup again")];
  if (question && asksForRepair(question)) return [step(`resume ${id}`, "go on, once that is put right")];
  if (question?.kind === "pick")
    return [step(`diff ${id} --task NAME`, "see a candidate"), step(`approve ${id} --task NAME`, "choose it")];
  if (question) {
    const approval =
      question.hosts.length > 0
        ? `grant ${question.hosts.join(", ")}`
        : { blocked: "let the maker try again", amendment: "accept its changes to the tests" }[question.kind as string];
    return [
      step(`diff ${at}`, "see the candidate"),
      step(`approve ${at}`, approval ?? "accept it"),
      step(`steer ${at} "…"`, "send it back with guidance"),
      step(`reject ${at}`, "abandon it"),
    ];
  }
  const more = /budget (of .* )?is spent/.test(reason)
    ? [step(`approve ${id} --${/cost|time|tokens/.exec(reason)?.[0] ?? "attempts"} …`, "give it more, and go on")]
    : [];
  const look =
    attempts > 0
      ? [
          step(`diff ${id}`, branch ? "see the change" : "see the last candidate"),
          step(`report ${id}`, "write the evidence as a page"),
        ]
      : [];
  return [...look, ...more, ...(branch ? [step(`merge ${id}`, "land it on the current branch")] : [])];
}
