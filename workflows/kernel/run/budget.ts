import type { Spend } from "../../../schemas/decision.ts";
import { exhausted, plus, remaining } from "../spend.ts";
import { type OpenRun, workingLanes } from "./state.ts";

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
  const free = unreserved(state);
  if (exhausted(free)) return null;
  const crumbs = free.costUsd < state.budget.costUsd / 1000 || free.tokens < state.budget.tokens / 1000;
  if (crumbs && workingLanes(state).length > 0) return null;
  return { timeMs: free.timeMs, costUsd: free.costUsd / sharers, tokens: Math.ceil(free.tokens / sharers) };
}

export function spentBudget(state: OpenRun): string | null {
  return exhausted(remaining(state.budget, state.spent));
}
