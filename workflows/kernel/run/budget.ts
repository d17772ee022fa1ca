import type { Spend } from "../../../schemas/decision.ts";
import { exhausted, NOTHING, plus, remaining } from "../spend.ts";
import { planWanted } from "./planning.ts";
import { isHeld } from "./question.ts";
import { type OpenRun, workingLanes } from "./state.ts";

const REPLAN_SHARE = 5;

/** What is neither spent nor promised to a working lane. */
export function unreserved(state: OpenRun): Spend {
  const committed = workingLanes(state).reduce(
    (sum, { order }) => plus(sum, { costUsd: order.allowance.costUsd, tokens: order.allowance.tokens }),
    state.spent,
  );
  return remaining(state.budget, committed);
}

/**
 * One lane's part of what is left, when `sharers` lanes may start. Allowances never add up to more than the budget,
 * so lanes need not ask before each turn. Null when there is nothing worth starting on.
 */
export function allowanceFor(state: OpenRun, sharers: number): Spend | null {
  const planning = planWanted(state) && !isHeld(state) ? { ...callAllowance(state), timeMs: 0 } : NOTHING;
  const free = remaining(unreserved(state), planning);
  if (exhausted(free)) return null;
  const crumbs = free.costUsd < state.budget.costUsd / 1000 || free.tokens < state.budget.tokens / 1000;
  if (crumbs && workingLanes(state).length > 0) return null;
  return { timeMs: free.timeMs, costUsd: free.costUsd / sharers, tokens: Math.ceil(free.tokens / sharers) };
}

/** What the planner or the reviewer of the whole may spend. A replan runs beside lanes, and so has a fixed share. */
export function callAllowance(state: OpenRun): Spend {
  const free = unreserved(state);
  if (!planWanted(state)?.replaces) return free;
  const share = (key: "costUsd" | "tokens"): number => Math.min(free[key], state.budget[key] / REPLAN_SHARE);
  return { timeMs: free.timeMs, costUsd: share("costUsd"), tokens: Math.ceil(share("tokens")) };
}

export function spentBudget(state: OpenRun): string | null {
  return exhausted(remaining(state.budget, state.spent));
}
