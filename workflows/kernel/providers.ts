import type { AgentCall } from "../../schemas/observation.ts";
import type { Ask } from "./questions.ts";

/** Refusals in a row, with no answer between them, before a person is asked. */
const MAX_REFUSALS = 30;
const FIRST_BACKOFF_MS = 15_000;
const LONGEST_BACKOFF_MS = 30 * 60_000;
const LONGEST_WAIT_MS = 8 * 24 * 3_600_000;

/** When an agent that its provider refused may be tried again. */
export function availableAt(call: AgentCall, refusals: number, now: number): number {
  if (call.resetAt !== null && call.resetAt > now) return Math.min(call.resetAt, now + LONGEST_WAIT_MS);
  return now + Math.min(FIRST_BACKOFF_MS * 2 ** Math.max(0, refusals - 1), LONGEST_BACKOFF_MS);
}

/** What to ask when waiting will not help. */
export function providerQuestion(call: AgentCall, refusals: number): Ask | null {
  const { agent } = call.lineage;
  if (call.ending === "login") return { kind: "login", summary: call.trouble ?? `The login of ${agent} has expired.` };
  if (refusals < MAX_REFUSALS) return null;
  return { kind: "fault", summary: `The provider of ${agent} refused ${refusals} calls in a row.` };
}

export function refusalReason(call: AgentCall): string {
  return `${call.lineage.agent} ${call.ending === "limited" ? "reached its usage limit" : "could not reach its provider"}`;
}

/** The first maker, counting from the preferred one, that is available now; else the one that is back soonest. */
export function nextMaker(
  availability: number[],
  preferred: number,
  now: number,
): { maker: number; until: number | null } {
  const ranked = availability
    .map((_, step) => (preferred + step) % availability.length)
    .map((maker) => ({ maker, at: Math.max(availability[maker] ?? 0, now) }));
  const { maker, at } = ranked.reduce((best, other) => (other.at < best.at ? other : best));
  return { maker, until: at > now ? at : null };
}
