import type { Refusal } from "../../schemas/decision.ts";
import type { VerificationReceipt } from "../../schemas/receipt.ts";

/** The appearance of one failure that retires a strategy. */
export const RETIRING_APPEARANCE = 3;

/** How often each failure has appeared under one strategy, by fingerprint. A success resets nothing. */
export type Appearances = Record<string, number>;

export function appeared(appearances: Appearances, fingerprint: string | null): Appearances {
  return fingerprint === null ? appearances : { ...appearances, [fingerprint]: (appearances[fingerprint] ?? 0) + 1 };
}

export function isRetired(appearances: Appearances | undefined): boolean {
  return Object.values(appearances ?? {}).some((count) => count >= RETIRING_APPEARANCE);
}

export function refusalFrom(summary: string, parts: Partial<Refusal> = {}): Refusal {
  return { summary, fingerprint: null, feedback: null, findings: [], images: [], ...parts };
}

export function refusalOf({ problems, fingerprint, feedback, visual }: VerificationReceipt): Refusal {
  const more = problems.length > 1 ? ` (and ${problems.length - 1} more)` : "";
  return refusalFrom(`${problems[0]?.detail}${more}`, { fingerprint, feedback, images: visual?.images ?? [] });
}
