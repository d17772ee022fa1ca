import type { Refusal, Steer } from "../../../schemas/decision.ts";
import type { LaneEvent } from "../../../schemas/event.ts";
import type { Lineage } from "../../../schemas/observation.ts";
import type { ReviewReceipt, TurnReceipt, VerificationReceipt } from "../../../schemas/receipt.ts";
import { NO_CALLS, retried } from "../calls.ts";
import { appeared } from "../convergence.ts";
import { availableAt } from "../providers.ts";
import { plus, refusedByProvider, spendOf } from "../spend.ts";
import { opened } from "./opening.ts";
import { isOpen, type LaneState, type OpenLane } from "./state.ts";

export function apply(before: LaneState, event: LaneEvent, at: number): LaneState {
  const state = { ...before, now: Math.max(before.now, at) };
  if (event.type === "lane-opened") return opened(state, event.order, event.policy);
  if (!isOpen(state)) return state;
  if (!("receipt" in event)) return applyPlain(state, event);
  const { id, binding } = event.receipt;
  // A receipt from before the last change of hosts, for other terms, or seen already, changes nothing.
  const current =
    binding.fence === state.fence &&
    binding.contract === state.opened.policy.contract &&
    binding.workspace === state.opened.order.lane &&
    !state.lastReceipts.includes(id);
  const next = current ? applyReceipt(state, event) : null;
  if (!next) return state;
  const receipts = state.receipts + (event.type === "quiesced" ? 0 : 1);
  return { ...next, receipts, lastReceipts: [...state.lastReceipts.slice(-7), id] };
}

function applyReceipt(state: OpenLane, event: Extract<LaneEvent, { receipt: unknown }>): LaneState | null {
  switch (event.type) {
    case "turn-ended":
      return turnEnded(state, event.receipt);
    case "candidate-verified":
      return verified(state, event.receipt);
    case "candidate-reviewed":
      return reviewed(state, event.receipt);
    case "quiesced":
      return state.outcome ? { ...state, left: event.receipt.left } : null;
  }
}

function applyPlain(state: OpenLane, event: Exclude<LaneEvent, { receipt: unknown } | { order: unknown }>): LaneState {
  const { step } = state;
  switch (event.type) {
    case "halt-requested":
      return { ...state, halted: true };
    case "steered":
      return steered(state, event.steer);
    case "steer-passed":
      return { ...state, unsent: state.unsent.filter((steer) => steer.id !== event.id) };
    case "host-claimed":
      return state.claimed ? state : { ...state, host: event.host, claimed: true };
    case "host-lost":
      return event.host === state.host ? { ...state, host: null, claimed: false, fence: state.fence + 1 } : state;
    case "wait-ended":
      return waited(state);
    case "effect-failed":
      return state.outcome
        ? { ...state, left: [`its cleanup failed: ${event.message}`] }
        : { ...state, failure: { effect: event.effect, message: event.message, fault: event.fault } };
    case "attempt-started":
      return { ...state, attempts: event.attempt, step: { kind: "turn", until: null }, unsent: [] };
    case "attempt-suspended":
      return { ...state, maker: event.maker, step: { kind: "turn", until: event.until } };
    case "review-retried":
      if (step.kind !== "reviewed") return state;
      return { ...state, step: { kind: "review", verification: step.verification, calls: retried(step.calls, event) } };
    case "attempt-refused":
      return refused(state, event.refusal);
    case "candidate-accepted":
      return { ...state, step: { kind: "accepted", acceptance: event.acceptance }, failures: 0 };
    case "lane-settled":
      return { ...state, outcome: event.outcome };
    case "lane-closed":
      return { ...state, closing: event.closing };
  }
}

function turnEnded(state: OpenLane, turn: TurnReceipt): LaneState | null {
  const { call, candidate } = turn;
  if (state.step.kind !== "turn" || turn.attempt !== state.attempts) return null;
  if (candidate.base !== state.opened.order.base) return null;
  const lane: LaneState = {
    ...state,
    candidate,
    notes: turn.notes,
    spent: plus(state.spent, spendOf(call)),
    makers: withLineage(state.makers, call.lineage),
    unsent: [],
  };
  if (refusedByProvider(call)) {
    const refusals = state.refusals + 1;
    const availability = state.availability.with(state.maker, availableAt(call, refusals, state.now));
    return { ...lane, step: { kind: "turned", turn }, refusals, availability };
  }
  const step: LaneState["step"] = turn.blocked === null ? { kind: "verify", candidate } : { kind: "turned", turn };
  return { ...lane, step, lastTurn: turn, refusals: 0 };
}

function verified(state: OpenLane, verification: VerificationReceipt): LaneState | null {
  const { step } = state;
  if (step.kind !== "verify" || verification.candidate.commit !== step.candidate.commit) return null;
  if (verification.binding.tree !== step.candidate.tree) return null;
  const { problems, progress, activeMs } = verification;
  const passed = problems.length === 0;
  const productive = passed && step.candidate.tree !== state.lastPassedTree;
  const advanced = progress.gained > state.mostGained && progress.regressed === 0;
  const turnMs = productive || advanced ? (state.lastTurn?.call.activeMs ?? 0) : 0;
  const lane: LaneState = {
    ...state,
    step: { kind: "verified", verification },
    spent: plus(state.spent, { timeMs: activeMs }),
    productiveMs: state.productiveMs + turnMs + (productive ? activeMs : 0),
    mostGained: Math.max(state.mostGained, progress.gained),
    lastPassedTree: passed ? step.candidate.tree : state.lastPassedTree,
  };
  const { reviewed, activeTimeMs } = state.opened.policy;
  const due = passed && reviewed && lane.productiveMs >= activeTimeMs;
  return due ? { ...lane, step: { kind: "review", verification, calls: NO_CALLS } } : lane;
}

function reviewed(state: OpenLane, review: ReviewReceipt): LaneState | null {
  const { step } = state;
  if (step.kind !== "review" || review.binding.tree !== step.verification.candidate.tree) return null;
  return { ...state, step: { ...step, kind: "reviewed", review }, spent: plus(state.spent, spendOf(review.call)) };
}

function refused(state: OpenLane, refusal: Refusal): LaneState {
  const { step } = state;
  const problems = step.kind === "verified" ? step.verification.problems : [];
  const amendable = problems.length > 0 && problems.every((problem) => problem.amendable);
  return {
    ...state,
    step: { kind: "idle" },
    refusal,
    unasked: true,
    failures: state.failures + 1,
    appearances: appeared(state.appearances, refusal.fingerprint),
    amendments: amendable ? state.amendments + 1 : 0,
    findingsRetried: state.findingsRetried || refusal.findings.length > 0,
  };
}

function steered(state: OpenLane, steer: Steer): LaneState {
  if (state.steers.some(({ id }) => id === steer.id)) return state;
  const inTurn = state.step.kind === "turn" && state.step.until === null;
  return { ...state, steers: [...state.steers, steer], unsent: inTurn ? [...state.unsent, steer] : state.unsent };
}

function waited(state: OpenLane): LaneState {
  const { step } = state;
  if (step.kind === "turn") return { ...state, step: { ...step, until: null } };
  return step.kind === "review" ? { ...state, step: { ...step, calls: { ...step.calls, until: null } } } : state;
}

/** One entry for each model that has worked on the candidate, with its latest context. */
export function withLineage(makers: Lineage[], lineage: Lineage): Lineage[] {
  const key = ({ agent, provider, models }: Lineage): string => [agent, provider, ...models].join(" ");
  return [...makers.filter((maker) => key(maker) !== key(lineage)), lineage];
}
