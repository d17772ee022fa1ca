import type { Spend } from "../../schemas/decision.ts";
import type { AgentCall } from "../../schemas/observation.ts";

export const NOTHING: Spend = { timeMs: 0, costUsd: 0, tokens: 0 };

export function plus(a: Spend, b: Partial<Spend>): Spend {
  return {
    timeMs: a.timeMs + (b.timeMs ?? 0),
    costUsd: a.costUsd + (b.costUsd ?? 0),
    tokens: a.tokens + (b.tokens ?? 0),
  };
}

export function remaining(limit: Spend, spent: Spend): Spend {
  return {
    timeMs: Math.max(0, limit.timeMs - spent.timeMs),
    costUsd: Math.max(0, limit.costUsd - spent.costUsd),
    tokens: Math.max(0, limit.tokens - spent.tokens),
  };
}

/** Tokens count only where there is no cost to count. A call that the provider refused takes no time. */
export function spendOf(call: AgentCall): Spend {
  return {
    timeMs: refusedByProvider(call) ? 0 : call.activeMs,
    costUsd: call.costUsd ?? 0,
    tokens: call.costUsd === null ? call.inputTokens + call.outputTokens : 0,
  };
}

export function refusedByProvider(call: AgentCall): boolean {
  return call.ending === "limited" || call.ending === "outage" || call.ending === "login";
}

/** The budget that has run out, by its name in the settings. */
export function exhausted(left: Spend): "time" | "cost" | "tokens" | null {
  if (left.timeMs <= 0) return "time";
  if (left.costUsd <= 0) return "cost";
  return left.tokens <= 0 ? "tokens" : null;
}
