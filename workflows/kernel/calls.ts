import type { AgentCall } from "../../schemas/observation.ts";
import { availableAt, providerQuestion, refusalReason } from "./providers.ts";
import type { Ask } from "./questions.ts";
import { refusedByProvider } from "./spend.ts";

/** Replies that are no valid envelope, before the reviewer or planner is given up on. */
const MAX_INVALID_REPLIES = 3;

/** How the asking of a reviewer or planner stands. */
export interface Calls {
  invalidReplies: number;
  refusals: number;
  /** Why the last reply did not count. */
  invalid: string | null;
  until: number | null;
}

export const NO_CALLS: Calls = { invalidReplies: 0, refusals: 0, invalid: null, until: null };

export interface Retry {
  until: number | null;
  reason: string;
}

/** What follows a call that gave no usable envelope: another call, a question, or nothing more. */
export function afterUnusableCall(
  calls: Calls,
  call: AgentCall,
  invalid: string,
  now: number,
): { retry: Retry } | { ask: Ask } | null {
  if (!refusedByProvider(call)) {
    return calls.invalidReplies + 1 < MAX_INVALID_REPLIES ? { retry: { until: null, reason: invalid } } : null;
  }
  const ask = providerQuestion(call, calls.refusals + 1);
  return ask ? { ask } : { retry: { until: availableAt(call, calls.refusals + 1, now), reason: refusalReason(call) } };
}

export function retried(calls: Calls, { until, reason }: Retry): Calls {
  return until === null
    ? { invalidReplies: calls.invalidReplies + 1, refusals: 0, invalid: reason, until }
    : { ...calls, refusals: calls.refusals + 1, until };
}
