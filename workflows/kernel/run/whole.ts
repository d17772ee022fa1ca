import type { Evidence, Refusal } from "../../../schemas/decision.ts";
import type { RunEvent } from "../../../schemas/event.ts";
import type { CheckSelection } from "../../../schemas/observation.ts";
import { refusalOf } from "../convergence.ts";
import { EVIDENCE_ORDER, independentEvidence } from "../evidence.ts";
import { NO_EVIDENCE } from "../questions.ts";
import { findingsQuestion, judgeReview } from "../review.ts";
import { isWholeRun, refOf } from "./graph.ts";
import { raise } from "./question.ts";
import { MAX_REPAIRS } from "./queue.ts";
import { findTask, type OpenRun } from "./state.ts";

// Once every task has landed, the whole is checked and judged against the original objective.

export function allLanded(state: OpenRun): boolean {
  return state.tasks.length > 0 && state.tasks.every(({ status }) => status === "landed" || status === "replaced");
}

export function checksOfWhole(state: OpenRun): CheckSelection {
  return { run: "pass", tasks: state.tasks.filter((task) => task.hasChecks).map(refOf) };
}

export function judgeWhole(state: OpenRun): RunEvent | null {
  if (state.evidence || !allLanded(state)) return null;
  const [first] = state.tasks;
  if (first?.evidence && isWholeRun(state, first)) return accept(first.evidence);
  if (!state.whole) return null;
  const { verification, review, approved, sentBack } = state.whole;
  const { candidate } = verification;
  if (verification.problems.length > 0) return finish(state, refusalOf(verification));
  if (sentBack) return finish(state, sentBack);
  if (approved) return accept("person");
  const { reviewed, independence } = state.brief.policy;
  if (reviewed) {
    if (!review) return null;
    const verdict = judgeReview(review, state.calls, independence, state.now);
    if ("retry" in verdict) return { type: "call-retried", ...verdict.retry };
    if ("ask" in verdict) return raise(state, { ...verdict.ask, candidate });
    if ("findings" in verdict) return raise(state, { ...findingsQuestion(verdict.findings), candidate });
  }
  const evidence = independentEvidence(verification, review) ?? weakestOfTasks(state);
  return evidence === "deferred" ? raise(state, { ...NO_EVIDENCE, candidate }) : accept(evidence);
}

/** Hands a whole that is not good enough to the finishing task. */
function finish(state: OpenRun, refusal: Refusal): RunEvent {
  const outline = state.brief.finish;
  const task = findTask(state, outline.id);
  if (!task) return { type: "tasks-added", tasks: [outline], replaces: null };
  if (task.repairs < MAX_REPAIRS) return { type: "repair-ordered", task: task.id, refusal };
  return { type: "task-abandoned", task: task.id, reason: refusal.summary, retired: false };
}

/** The finishing task starts as a repair of the whole. */
export function firstRepair(state: OpenRun): Refusal | null {
  return state.whole && (state.whole.sentBack ?? refusalOf(state.whole.verification));
}

function weakestOfTasks(state: OpenRun): Evidence {
  const landed = state.tasks.filter((task) => task.status === "landed");
  return EVIDENCE_ORDER.findLast((evidence) => landed.some((task) => task.evidence === evidence)) ?? "deferred";
}

function accept(evidence: Evidence): RunEvent {
  return { type: "whole-accepted", evidence };
}
