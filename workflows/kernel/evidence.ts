import type { Evidence } from "../../schemas/decision.ts";
import type { ReviewReceipt, VerificationReceipt } from "../../schemas/receipt.ts";

/** Strongest first. */
export const EVIDENCE_ORDER: Evidence[] = ["held-out", "pinned", "other-model", "cold-review", "person", "deferred"];

/** What independent thing speaks for a candidate that passed. A maker's tests or a fresh context never do alone. */
export function independentEvidence(verification: VerificationReceipt, review: ReviewReceipt | null): Evidence | null {
  const { heldOut, pinned, newTests } = verification.evidence;
  if (heldOut) return "held-out";
  if (pinned) return "pinned";
  if (!review) return null;
  if (review.independence !== "context") return "other-model";
  return newTests === "fail-on-baseline" ? "cold-review" : null;
}
