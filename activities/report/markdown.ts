import type { CheckResult } from "../../schemas/observation.ts";
import { fenced } from "../checks/excerpt.ts";
import { type Account, STRENGTH } from "./account.ts";
import { counted, dollars, duration } from "./words.ts";

const MAX_ROWS = 40;

/** Keeps text from a repository or a model from being read as Markdown, HTML or a mention. */
export function inert(text: string): string {
  return text
    .replace(/[\s\p{Cc}]+/gu, " ")
    .replace(/[\\`*_[\]|~#!]/g, "\\$&")
    .replaceAll("&", "&amp;")
    .replaceAll("<", "&lt;")
    .replaceAll("@", "@\u200b");
}

export function resultCell(result: CheckResult | null): string {
  const { cases } = result ?? {};
  return result
    ? `${result.status}${cases ? ` (${cases.passed} of ${cases.passed + cases.failed + cases.skipped})` : ""}`
    : "not run";
}

/** The report for a pull request, which shows the diff by itself. */
export function markdownReport({ run, summary, attempts, checks, reviews, unproven }: Account): string {
  const table = (head: string[], rows: string[][]): string[] =>
    rows.length === 0
      ? []
      : [
          [head, head.map(() => "---"), ...rows.slice(-MAX_ROWS)]
            .map((row) => `| ${row.map((cell) => inert(cell.slice(0, 300))).join(" | ")} |`)
            .join("\n"),
        ];
  const section = (title: string, parts: string[]): string[] => (parts.length > 0 ? [`### ${title}`, ...parts] : []);
  const findings = reviews.flatMap((review) => review.findings ?? []);
  return `${[
    `## LoopForge run ${run.id}: ${summary.state}`,
    inert(summary.reason),
    ...(summary.evidence ? [`**Evidence.** ${STRENGTH[summary.evidence]}`] : []),
    ...section("Objective", [
      fenced(
        run.contract.objective
          .replace(/[^\P{Cc}\n\t]/gu, "")
          .trim()
          .slice(0, 8_000),
      ),
    ]),
    ...section("Checks", [
      ...table(
        ["Check", "Before", "After"],
        checks.map(({ name, before, after }) => [name, resultCell(before), resultCell(after)]),
      ),
      ...table(
        ["Case", "Before", "After"],
        checks.flatMap(({ cases }) => cases.map(({ id, before, after }) => [id, before, after])),
      ),
    ]),
    ...section(
      "Tasks",
      summary.tasks.length > 1
        ? table(
            ["Task", "State", "Attempts"],
            summary.tasks.map((task) => [task.id, task.state, `${task.attempts}`]),
          )
        : [],
    ),
    ...section(
      "Attempts",
      table(
        ["Attempt", "Outcome", "Why"],
        attempts.map(({ lane, number, verdict, reason }) => [`${lane} ${number}`, verdict, reason]),
      ),
    ),
    ...section(
      "The reviewer's claims",
      table(
        ["Verdict", "Where", "Claim"],
        findings.map(({ verdict, file, line, summary: claim }) => [verdict, `${file}:${line}`, claim]),
      ),
    ),
    ...section("Not proven", unproven.length > 0 ? [unproven.map((note) => `- ${inert(note)}`).join("\n")] : []),
    `${counted(summary.attempts, "attempt")}, ${duration(summary.spent.timeMs)}, ${dollars(summary.spent.costUsd)}. Audit it with \`loopforge verify ${run.id}\`.`,
  ].join("\n\n")}\n`;
}
