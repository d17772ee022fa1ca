import type { Answer, Order, Policy, Question } from "../../../schemas/decision.ts";
import { NO_CALLS } from "../calls.ts";
import { refusalFrom } from "../convergence.ts";
import { asksForRepair } from "../questions.ts";
import { FRESH_OPENING, type LaneState } from "./state.ts";

/** Takes in the run's order: the first, a person's answer, a repair, or simply leave to go on. */
export function opened(state: LaneState, order: Order, policy: Policy): LaneState {
  const previous = state.opened?.order;
  if (previous && order.opening <= previous.opening) return state;
  const lane: LaneState = { ...state, ...FRESH_OPENING, opened: { order, policy }, steers: order.steers };
  if (!previous) {
    const availability = Array.from({ length: policy.makers }, () => 0);
    return { ...lane, availability, maker: order.maker, appearances: order.inherited, refusal: order.repair };
  }
  if (order.repair) return { ...lane, step: { kind: "idle" }, refusal: order.repair, unasked: false };
  const asked = state.outcome?.kind === "asked" ? state.outcome.question : null;
  return asked && order.answer?.question === asked.id
    ? answered({ ...lane, unasked: false }, asked, order.answer)
    : lane;
}

function answered(lane: LaneState, question: Question, answer: Answer): LaneState {
  if (asksForRepair(question)) return retrying(lane);
  const { candidate, hosts, kind } = question;
  if (answer.action === "steer") return { ...lane, step: { kind: "idle" }, amendments: 0, refusal: toldWhy(lane) };
  if (kind === "blocked" || kind === "network") {
    // New authority is a new strategy, so only a grant starts the count again.
    const appearances = hosts.length > 0 ? {} : lane.appearances;
    return { ...lane, step: { kind: "idle" }, granted: [...lane.granted, ...hosts], appearances };
  }
  if (!candidate) return lane;
  if (kind !== "amendment") return { ...lane, approvedCandidate: candidate.commit };
  return { ...lane, step: { kind: "verify", candidate }, approvedOracle: candidate.commit, amendments: 0 };
}

function retrying(lane: LaneState): LaneState {
  const { step } = lane;
  if (step.kind === "turned") return { ...lane, step: { kind: "turn", until: null }, refusals: 1 };
  if (step.kind !== "reviewed") return lane;
  return { ...lane, step: { kind: "review", verification: step.verification, calls: NO_CALLS } };
}

/** A candidate that is sent back from the gate was never refused, so the maker is told what the person saw. */
function toldWhy({ step, refusal }: LaneState): LaneState["refusal"] {
  if (step.kind !== "verified" && step.kind !== "reviewed") return refusal;
  const findings = (step.kind === "reviewed" && step.review.findings) || [];
  const summary = "The checks passed, and a person sent the change back with guidance.";
  return refusalFrom(summary, { findings });
}
