import type { Outcome } from "../../../schemas/decision.ts";
import type { LaneEvent } from "../../../schemas/event.ts";
import { isRetired, RETIRING_APPEARANCE } from "../convergence.ts";
import { KERNEL } from "../machine.ts";
import { type Ask, faultQuestion } from "../questions.ts";
import { exhausted, remaining } from "../spend.ts";
import { isOpen, type LaneState, type OpenLane } from "./state.ts";
import { afterReview, afterTurn, afterVerification, ask, BLOCKED } from "./verdict.ts";

export function decide(state: LaneState): LaneEvent | null {
  if (!isOpen(state)) return null;
  const { step, outcome, failure } = state;
  if (outcome) return close(state, outcome);
  if (failure?.effect === KERNEL) return settle({ kind: "failed", reason: `LoopForge has a bug: ${failure.message}` });
  if (state.halted) return settle({ kind: "yielded", halted: true });
  if (failure) return ask(state, faultQuestion(failure));
  const left = remaining(state.opened.order.allowance, state.spent);
  const spentOut = settle({ kind: "yielded", halted: false });
  switch (step.kind) {
    case "idle":
      return (
        beforeAttempt(state) ?? (exhausted(left) ? spentOut : { type: "attempt-started", attempt: state.attempts + 1 })
      );
    case "turn":
    case "review":
      return exhausted(left) ? spentOut : null;
    case "verify":
      return left.timeMs <= 0 ? spentOut : null;
    case "turned":
      return afterTurn(state, step.turn);
    case "verified":
      return afterVerification(state, step.verification);
    case "reviewed":
      return afterReview(state, step);
    case "accepted":
      return settle({ kind: "accepted", ...step.acceptance });
  }
}

/** Whatever stands between a refusal and the next attempt. */
function beforeAttempt(state: OpenLane): LaneEvent | null {
  const { attempts, refusal } = state;
  const { order } = state.opened;
  const last = refusal ? ` ${refusal.summary}` : "";
  const question = state.unasked ? questionAfterRefusal(state) : null;
  if (question) return ask(state, question);
  if (isRetired(state.appearances)) {
    return settle({ kind: "retired", reason: `The same failure appeared ${RETIRING_APPEARANCE} times.${last}` });
  }
  if (attempts < order.attempts) return null;
  const budget = `${order.attempts} attempt${order.attempts === 1 ? "" : "s"}`;
  return settle({ kind: "out-of-attempts", reason: `The budget of ${budget} is spent.${last}` });
}

function questionAfterRefusal(state: OpenLane): Ask | null {
  const { refusal, lastTurn, candidate } = state;
  const retired = isRetired(state.appearances);
  const hosts = lastTurn?.call.refusedHosts.filter((host) => !state.granted.includes(host)) ?? [];
  const refusedHosts = hosts.length > 0 ? ` It was refused access to ${hosts.join(", ")}.` : "";
  if (state.amendments >= 2 && candidate) {
    const summary = `The maker insists on a change that passes only with its own edits to the tests. ${refusal?.summary}`;
    return { kind: "amendment", summary, claim: lastTurn?.call.claim || null, candidate };
  }
  if (refusal?.fingerprint === BLOCKED && !retired) {
    const claim = lastTurn?.blocked ?? null;
    return { kind: "blocked", summary: `${refusal.summary}${refusedHosts}`, claim, candidate, hosts };
  }
  if (!retired || hosts.length === 0 || state.attempts >= state.opened.order.attempts) return null;
  return { kind: "network", summary: `The maker keeps failing in the same way.${refusedHosts}`, candidate, hosts };
}

/** A lane closes on its quiescence receipt. Where it holds no host there is nothing, or only fenced work, to end. */
function close(state: OpenLane, outcome: Outcome): LaneEvent | null {
  const left = state.left ?? (state.claimed ? null : []);
  if (left === null) return null;
  const { lane, opening } = state.opened.order;
  const { spent, appearances } = state;
  const attempts = state.attempts - (state.refusals > 0 ? 1 : 0);
  return { type: "lane-closed", closing: { lane, opening, outcome, attempts, spent, appearances, left } };
}

function settle(outcome: Outcome): LaneEvent {
  return { type: "lane-settled", outcome };
}
