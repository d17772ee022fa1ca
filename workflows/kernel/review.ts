import type { Independence } from "../../schemas/contract.ts";
import type { Finding } from "../../schemas/envelope.ts";
import type { ReviewReceipt } from "../../schemas/receipt.ts";
import { afterUnusableCall, type Calls, type Retry } from "./calls.ts";
import { DISTANCE } from "./lineage.ts";
import type { Ask } from "./questions.ts";

export type ReviewVerdict = { passed: true } | { retry: Retry } | { findings: Finding[] } | { ask: Ask };

/** Only a valid envelope with no findings, from a reviewer independent enough, passes. */
export function judgeReview(review: ReviewReceipt, calls: Calls, least: Independence, now: number): ReviewVerdict {
  const { findings, independence, call } = review;
  if (findings === null) {
    const invalid = review.invalid ?? "it gave no envelope";
    const summary = `The reviewer gave no valid reply, so the change is unreviewed: ${invalid}`;
    return afterUnusableCall(calls, call, invalid, now) ?? { ask: { kind: "review", summary } };
  }
  if (findings.length > 0) return { findings };
  if (DISTANCE.indexOf(independence) >= DISTANCE.indexOf(least)) return { passed: true };
  const summary = `The contract asks for a reviewer of another ${least}, and this one differed only in ${independence}.`;
  return { ask: { kind: "review", summary } };
}

export function isConfirmed(findings: Finding[]): boolean {
  return findings.some((finding) => finding.verdict === "CONFIRMED");
}

export function findingsSummary(findings: Finding[]): string {
  const count = findings.length === 1 ? "1 finding" : `${findings.length} findings`;
  return `The reviewer raised ${count}, ${isConfirmed(findings) ? "at least one of them confirmed" : "none of them confirmed"}.`;
}

export function findingsQuestion(findings: Finding[]): Ask {
  const lines = findings.slice(0, 5).map((f) => `${f.verdict} ${f.file}:${f.line} ${f.summary.slice(0, 400)}`);
  return { kind: "findings", summary: findingsSummary(findings), claim: lines.join("\n") };
}
