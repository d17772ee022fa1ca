import type { Evidence, Refusal } from "../../../schemas/decision.ts";
import type { LaneEvent } from "../../../schemas/event.ts";
import type { ReviewReceipt, TurnReceipt, VerificationReceipt } from "../../../schemas/receipt.ts";
import type { Calls } from "../calls.ts";
import { refusalFrom, refusalOf } from "../convergence.ts";
import { independentEvidence } from "../evidence.ts";
import { nextMaker, providerQuestion, refusalReason } from "../providers.ts";
import { type Ask, NO_EVIDENCE, questionFrom } from "../questions.ts";
import { findingsQuestion, findingsSummary, isConfirmed, judgeReview } from "../review.ts";
import { refusedByProvider } from "../spend.ts";
import type { OpenLane } from "./state.ts";

// What each receipt of an attempt leads to.

export const BLOCKED = "blocked";

export function afterTurn(state: OpenLane, { call }: TurnReceipt): LaneEvent {
  if (!refusedByProvider(call)) {
    return refuse(state, refusalFrom("The maker said that it is blocked.", { fingerprint: BLOCKED }));
  }
  const question = providerQuestion(call, state.refusals);
  if (question) return ask(state, question);
  const next = nextMaker(state.availability, state.opened.order.maker, state.now);
  return { type: "attempt-suspended", ...next, reason: refusalReason(call) };
}

export function afterVerification(state: OpenLane, verification: VerificationReceipt): LaneEvent {
  const trouble = state.lastTurn?.call.trouble;
  if (verification.problems.length > 0) {
    const refusal = refusalOf(verification);
    return refuse(state, trouble ? { ...refusal, summary: `${refusal.summary} ${trouble}` } : refusal);
  }
  const { activeTimeMs } = state.opened.policy;
  if (state.productiveMs < activeTimeMs) {
    const summary = `The checks pass, with ${seconds(state.productiveMs)} of the ${seconds(activeTimeMs)} of successful work that the contract asks for.`;
    return refuse(state, refusalFrom(summary, { fingerprint: `short-${verification.candidate.tree}` }));
  }
  return conclude(state, verification, null);
}

export function afterReview(
  state: OpenLane,
  { verification, review, calls }: { verification: VerificationReceipt; review: ReviewReceipt; calls: Calls },
): LaneEvent {
  const { candidate } = verification;
  const verdict = judgeReview(review, calls, state.opened.policy.independence, state.now);
  if ("passed" in verdict) return conclude(state, verification, review);
  if (state.approvedCandidate === candidate.commit) return accept(state, verification, review, "person");
  if ("retry" in verdict) return { type: "review-retried", ...verdict.retry };
  if ("ask" in verdict) return ask(state, { ...verdict.ask, candidate });
  const { findings } = verdict;
  const canRetry = !isConfirmed(findings) && !state.findingsRetried && state.attempts < state.opened.order.attempts;
  if (canRetry) return refuse(state, refusalFrom(findingsSummary(findings), { findings }));
  return ask(state, { ...findingsQuestion(findings), candidate });
}

export function ask(state: OpenLane, question: Ask): LaneEvent {
  const { lane, opening } = state.opened.order;
  return { type: "lane-settled", outcome: { kind: "asked", question: questionFrom(`${lane}/${opening}`, question) } };
}

function conclude(state: OpenLane, verification: VerificationReceipt, review: ReviewReceipt | null): LaneEvent {
  const { candidate } = verification;
  const approved = [state.approvedCandidate, state.approvedOracle].includes(candidate.commit);
  const evidence = independentEvidence(verification, review) ?? (approved ? "person" : null);
  if (evidence) return accept(state, verification, review, evidence);
  const { policy, order } = state.opened;
  if (policy.kind === "loop" && order.checks.run === "pass") return ask(state, { ...NO_EVIDENCE, candidate });
  // With no check to speak for it, a turn that broke off may have left half the work.
  const call = state.lastTurn?.call;
  if (call?.ending === "replied") return accept(state, verification, review, "deferred");
  const summary = `The maker did not finish its turn. ${call?.trouble ?? ""}`.trim();
  return refuse(state, refusalFrom(summary, { fingerprint: "unfinished" }));
}

function accept(
  state: OpenLane,
  verification: VerificationReceipt,
  review: ReviewReceipt | null,
  evidence: Evidence,
): LaneEvent {
  const receipts = [state.lastTurn, verification, review].flatMap((receipt) => receipt?.id ?? []);
  const { candidate, progress } = verification;
  const { approvedOracle, makers } = state;
  return {
    type: "candidate-accepted",
    acceptance: { candidate, evidence, receipts, approvedOracle, makers, gained: progress.gained },
  };
}

function refuse(state: OpenLane, refusal: Refusal): LaneEvent {
  return { type: "attempt-refused", attempt: state.attempts, refusal };
}

function seconds(ms: number): string {
  return `${Math.floor(ms / 1000)} s`;
}
