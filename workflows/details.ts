import type { Evidence, Landing, RunState, Spend } from "../schemas/decision.ts";
import type { LaneState } from "./kernel/lane/state.ts";
import { type OpenQuestion, openQuestions } from "./kernel/run/question.ts";
import { isOpen, type RunKernelState } from "./kernel/run/state.ts";

// What Temporal's web UI shows: the queries' answers, and the live details in Markdown.

const MAX_ROWS = 50;

interface Status {
  id: string;
  state: RunState;
  reason: string | null;
  branch: string | null;
  spent: Spend;
  questions: OpenQuestion[];
  tasks: { id: string; state: string }[];
}

export function statusOf(id: string, state: RunKernelState): Status {
  return {
    id,
    state: state.published,
    reason: state.shown ? (state.settled?.reason ?? null) : null,
    branch: state.delivered?.branch ?? null,
    spent: state.spent,
    questions: isOpen(state) ? openQuestions(state) : [],
    tasks: state.tasks.map(({ id, status, lanes }) => ({
      id,
      state: status === "open" && lanes.some((lane) => lane.order) ? "working" : status,
    })),
  };
}

export function evidenceOf(state: RunKernelState): {
  contract: string | null;
  evidence: Evidence | null;
  landings: Landing[];
} {
  return { contract: state.brief?.policy.contract ?? null, evidence: state.evidence, landings: state.landings };
}

export function runDetails(id: string, state: RunKernelState): string {
  const { state: published, reason, questions, tasks, spent } = statusOf(id, state);
  const asked = questions.slice(0, 5).map(({ question }) => `- ${literal(question.summary)}`);
  const howTo = `To approve, send the signal \`approve\` with what \`loopforge approve ${id} --token\` prints.`;
  return [
    `**${published}**${reason ? `: ${literal(reason)}` : ""}`,
    `Spent $${spent.costUsd.toFixed(2)} and ${Math.round(spent.timeMs / 1000)} s.`,
    ...(asked.length > 0 ? [asked.join("\n"), howTo] : []),
    ["| Task | State |", "|---|---|", ...tasks.slice(0, MAX_ROWS).map((t) => `| ${literal(t.id)} | ${t.state} |`)].join(
      "\n",
    ),
  ].join("\n\n");
}

export function laneDetails({ attempts, step, host, refusal, opened }: LaneState): string {
  const where = `**Attempt ${attempts} of ${opened?.order.attempts}**: ${step.kind}, on ${literal(host ?? "no host")}.`;
  return refusal ? `${where}\n\nLast refused because: ${literal(refusal.summary)}` : where;
}

/** Keeps text from a repository or a model from being read as Markdown. */
export function literal(text: string): string {
  return text
    .slice(0, 600)
    .replace(/\s+/g, " ")
    .replace(/[!-/:-@[-`{-~]/g, "\\$&");
}
