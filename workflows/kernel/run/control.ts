import type { Control } from "../../../schemas/decision.ts";
import type { RunEvent } from "../../../schemas/event.ts";
import { NO_CALLS } from "../calls.ts";
import { refusalFrom } from "../convergence.ts";
import { asksForRepair } from "../questions.ts";
import { plus } from "../spend.ts";
import { spentBudget } from "./budget.ts";
import { candidatePicked } from "./candidates.ts";
import { type OpenQuestion, openQuestions } from "./question.ts";
import { findLane, findTask, isEnding, type OpenRun, type TaskNode, taskOfLane, withLane } from "./state.ts";

// The human gate, and pause, resume and stop.

const MAX_STEERS = 20;

export function judgeControl(state: OpenRun, control: Control): RunEvent {
  const reason = objection(state, control);
  return reason ? { type: "control-refused", id: control.id, reason } : { type: "control-accepted", control };
}

export function controlAccepted(state: OpenRun, control: Control): OpenRun {
  switch (control.action) {
    case "pause":
    case "stop":
      return state.intent === control.action && state.published !== "cleanup-failed"
        ? state
        : halting({ ...unsettled(state), intent: control.action });
    case "resume":
      return resumed(state);
    case "steer": {
      const steer = { id: control.id, text: control.text ?? "" };
      const steers = [...state.steers, { target: control.target, steer }].slice(-MAX_STEERS);
      return addressed(state, control).reduce(sentBack, { ...state, steers });
    }
    case "approve": {
      const funded = control.budget ? withBudget(state, control.budget) : state;
      return addressed(state, control).reduce((run, open) => approved(run, open, control), funded);
    }
    case "reject":
      return addressed(state, control).reduce(rejected, state);
  }
}

/** Asks every working lane to close. */
export function halting(state: OpenRun): OpenRun {
  const halt = (task: TaskNode): TaskNode => ({
    ...task,
    lanes: task.lanes.map((lane) => (lane.order ? { ...lane, halting: true } : lane)),
  });
  return { ...state, tasks: state.tasks.map(halt) };
}

function objection(state: OpenRun, control: Control): string | null {
  const { action, target } = control;
  const ending = state.settled && isEnding(state.settled.state) ? state.settled.state : null;
  if (ending && !canReopen(state, control)) return `The run has ended: it is ${ending}.`;
  if (state.intent === "stop" && action !== "stop" && !ending) return "The run is stopping.";
  if (action === "pause" || action === "resume" || action === "stop") return null;
  if (target !== null && !findTask(state, target) && !findLane(state, target)) return `The run has no task ${target}.`;
  if (action === "steer") return control.text?.trim() ? null : "A steer needs some text.";
  const [open, another] = addressed(state, control);
  if (another) return "More than one question is open. Name one with --task.";
  if (!open) return action === "approve" && control.budget ? null : "That question is not open, or no longer.";
  const picked = target !== null && findLane(state, target)?.outcome?.kind === "accepted";
  const unnamed = action === "approve" && open.question.kind === "pick" && !picked;
  return unnamed ? "Name one of the candidates that passed, with --task." : null;
}

/** More budget reopens a run that ran out of it, and a failed cleanup can be tried again. */
function canReopen(state: OpenRun, { action, budget }: Control): boolean {
  if (!state.shown) return false;
  if (state.published === "cleanup-failed") return action === "resume" || action === "stop";
  const starved = spentBudget(state) !== null || state.tasks.some(ranOutOfAttempts);
  return state.published === "abandoned" && action === "approve" && budget !== null && starved && !state.verdict;
}

/** The open questions that a control answers. An approval answers only the one whose id it bears. */
function addressed(state: OpenRun, { action, target, question }: Control): OpenQuestion[] {
  const open = openQuestions(state);
  if (question !== null || action === "approve") return open.filter((entry) => entry.question.id === question);
  return open.filter(({ lane }) => target === null || (lane !== null && [lane, taskOfLane(lane)].includes(target)));
}

function resumed(state: OpenRun): OpenRun {
  const fixed = openQuestions(state).filter(({ question }) => asksForRepair(question));
  const idle = state.intent === "work" && state.published !== "cleanup-failed";
  const going: OpenRun = idle ? state : { ...unsettled(state), intent: "work", left: [] };
  return fixed.reduce((run, open) => answered(run, open, "approve"), going);
}

function approved(before: OpenRun, open: OpenQuestion, { target }: Control): OpenRun {
  const state = answered(before, open, "approve");
  if (open.lane !== null || asksForRepair(open.question)) return state;
  if (open.question.kind === "pick") return target ? candidatePicked(state, taskOfLane(target), target) : state;
  return { ...state, whole: state.whole && { ...state.whole, approved: true } };
}

function sentBack(before: OpenRun, open: OpenQuestion): OpenRun {
  if (open.question.kind === "pick" || asksForRepair(open.question)) return before;
  const state = answered(before, open, "steer");
  if (open.lane !== null || !state.whole) return state;
  const findings = state.whole.review?.findings ?? [];
  const refusal = refusalFrom("Every task landed, and a person sent the whole back with guidance.", { findings });
  return { ...state, whole: { ...state.whole, sentBack: refusal } };
}

function rejected(before: OpenRun, { lane, question }: OpenQuestion): OpenRun {
  const state = woken(before);
  const reason = `A person rejected it. ${question.summary}`;
  if (lane !== null) return withLane(state, lane, () => ({ outcome: { kind: "failed", reason } }));
  return halting({ ...state, question: null, verdict: { state: "abandoned", reason, fault: null } });
}

function answered(before: OpenRun, { lane, question }: OpenQuestion, action: "approve" | "steer"): OpenRun {
  const state = woken(before);
  if (lane !== null) return withLane(state, lane, () => ({ answer: { question: question.id, action } }));
  if (!asksForRepair(question)) return { ...state, question: null };
  const whole = state.whole && { ...state.whole, review: state.whole.review?.findings ? state.whole.review : null };
  return { ...state, question: null, plan: null, calls: NO_CALLS, whole };
}

function withBudget(before: OpenRun, more: NonNullable<Control["budget"]>): OpenRun {
  const state = woken(before);
  return {
    ...state,
    budget: { ...plus(state.budget, more), attempts: state.budget.attempts + more.attempts },
    tasks: state.tasks.map((task) => (ranOutOfAttempts(task) ? { ...task, status: "open", reason: null } : task)),
  };
}

function ranOutOfAttempts(task: TaskNode): boolean {
  return task.status === "abandoned" && task.lanes.some((lane) => lane.outcome?.kind === "out-of-attempts");
}

/** An answer sets a waiting run going. A paused one keeps the answer until it is resumed. */
function woken(state: OpenRun): OpenRun {
  return state.intent === "pause" ? state : unsettled(state);
}

export function unsettled(state: OpenRun): OpenRun {
  const left = state.published === "cleanup-failed" ? [] : state.left;
  return { ...state, settled: null, announced: false, quiescent: false, shown: false, left };
}
