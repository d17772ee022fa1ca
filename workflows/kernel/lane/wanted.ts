import type { LaneEffect } from "../../../schemas/effect.ts";
import { remaining } from "../spend.ts";
import { isOpen, type LaneState, type OpenLane } from "./state.ts";

export function wanted(state: LaneState): LaneEffect[] {
  if (!isOpen(state)) return [];
  const { lane, opening } = state.opened.order;
  const { outcome, claimed, fence } = state;
  if (outcome) {
    const final = outcome.kind === "accepted" || outcome.kind === "retired";
    return [{ kind: "quiesce", id: `${lane}/quiesce-${opening}`, final, ledger: {} }];
  }
  if (!claimed) return [{ kind: "claim-host", id: `${lane}/claim-${opening}-${fence}` }];
  const steers = state.unsent.map(
    (steer): LaneEffect => ({ kind: "pass-steer", id: `steer-${steer.id}`, lane, steer }),
  );
  return [...attemptEffects(state), ...steers];
}

function attemptEffects(state: OpenLane): LaneEffect[] {
  const { step, granted } = state;
  const { lane, task, base, checks, allowance, attempts } = state.opened.order;
  const limit = remaining(allowance, state.spent);
  const moves = state.fence > 0 ? `-moved-${state.fence}` : "";
  const id = (name: string): string => `${lane}/attempt-${state.attempts}.${name}-${state.receipts}${moves}`;
  const until = step.kind === "turn" ? step.until : step.kind === "review" ? step.calls.until : null;
  if (until !== null) return [{ kind: "wait", id: id("wait"), until }];
  switch (step.kind) {
    case "turn": {
      const { maker, notes, refusal, failures, steers } = state;
      const history = { previous: state.candidate, notes, refusal, failures, steers };
      const turn = { task, attempt: state.attempts, attemptsAllowed: attempts, maker, base, checks, granted, limit };
      return [{ kind: "take-turn", id: id("turn"), ...turn, ...history }];
    }
    case "verify": {
      const approvedOracles = state.approvedOracle ? [state.approvedOracle] : [];
      const candidate = { base, commit: step.candidate.commit };
      const limitMs = limit.timeMs;
      return [{ kind: "verify", id: id("verify"), task, candidate, checks, approvedOracles, granted, limitMs }];
    }
    case "review": {
      const { verification, calls } = step;
      const { makers } = state;
      return [{ kind: "review", id: id("review"), task, verification, makers, invalid: calls.invalid, limit }];
    }
    default:
      return [];
  }
}
