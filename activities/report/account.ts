import type { Evidence } from "../../schemas/decision.ts";
import type { JournalEntry, LaneEvent } from "../../schemas/event.ts";
import type { Case, CheckResult } from "../../schemas/observation.ts";
import type { ReviewReceipt, TurnReceipt, VerificationReceipt } from "../../schemas/receipt.ts";
import { listed } from "../checks/standing.ts";
import { readArtifact } from "../evidence/artifacts.ts";
import type { Run } from "../evidence/run.ts";
import { diffText } from "../git/trees.ts";
import { latestChange } from "./candidates.ts";
import { eventsOf, type RunRecord, readRecord } from "./record.ts";
import { type Summary, summarize } from "./summary.ts";
import { counted } from "./words.ts";

const MAX_DIFF = 500_000;

export const STRENGTH: Record<Evidence, string> = {
  "held-out": "Strongest: checks that the maker never saw went from red to green.",
  pinned: "Strong: a check that the maker could not change went from red to green.",
  "other-model": "Moderate: the checks pass, and a reviewer of another model passed the change.",
  "cold-review":
    "Moderate: the maker's new tests fail on the baseline, and a cold reviewer of the same model passed the change.",
  person: "A person's judgement: the checks pass, and a person approved the change.",
  deferred: "None.",
};

export interface Attempt {
  lane: string;
  number: number;
  startedAt: number;
  endedAt: number;
  turn: TurnReceipt | null;
  verification: VerificationReceipt | null;
  review: ReviewReceipt | null;
  verdict: "accepted" | "refused" | "open";
  reason: string;
}

export interface CheckChange {
  name: string;
  before: CheckResult | null;
  after: CheckResult | null;
  /** The cases whose status differs, or that are not passing. */
  cases: { id: string; before: string; after: string }[];
}

/** Everything that a report says, each fact from a receipt. */
export interface Account {
  run: Run;
  summary: Summary;
  attempts: Attempt[];
  checks: CheckChange[];
  verification: VerificationReceipt | null;
  reviews: ReviewReceipt[];
  decisions: string[];
  unproven: string[];
  diff: string;
}

/** `settled` stands in for a state that is decided and not yet published. */
export async function accountOf(
  run: Run,
  record: RunRecord = readRecord(run.id),
  settled: Partial<Summary> = {},
): Promise<Account> {
  const summary = { ...summarize(record), ...settled };
  const attempts = [...record.lanes]
    .flatMap(([lane, entries]) => attemptsOf(lane, entries))
    .sort((a, b) => a.startedAt - b.startedAt);
  const change = latestChange(record);
  const merged = eventsOf(record.own, "batch-merged").flatMap(({ receipt }) => receipt.verification ?? []);
  const verifications = [
    ...attempts.flatMap((each) => each.verification ?? []),
    ...merged,
    ...eventsOf(record.own, "whole-verified").map(({ receipt }) => receipt),
  ];
  const verification = verifications.findLast(({ candidate }) => candidate.commit === change?.commit) ?? null;
  // A task's own checks first run where that task starts.
  const starts = verifications
    .flatMap(({ checks }) => checks)
    .filter(({ code, oracle }) => code === "baseline" && oracle === "baseline");
  const baseline = [...(eventsOf(record.own, "baseline-checked")[0]?.receipt.checks ?? []), ...starts];
  const reviews = [
    ...attempts.flatMap((each) => each.review ?? []),
    ...eventsOf(record.own, "whole-reviewed").map(({ receipt }) => receipt),
  ];
  const diff = change ? await diffText(run, change.base, change.commit) : "";
  const account = {
    run,
    summary,
    attempts,
    verification,
    reviews,
    checks: checkChanges(run, baseline, verification?.checks ?? []),
    decisions: eventsOf(record.own, "control-accepted").map(
      ({ control }) =>
        `${control.action}${control.target ? ` ${control.target}` : ""}${control.text ? `: ${control.text}` : ""}`,
    ),
    diff:
      diff.length > MAX_DIFF ? `${diff.slice(0, MAX_DIFF)}\n… cut short. See \`loopforge diff ${run.id}\`.\n` : diff,
  };
  return { ...account, unproven: unprovenOf(account) };
}

function attemptsOf(lane: string, entries: JournalEntry<LaneEvent>[]): Attempt[] {
  const attempts: Attempt[] = [];
  for (const { event, at } of entries) {
    if (event.type === "attempt-started") {
      attempts.push({
        lane,
        number: event.attempt,
        startedAt: at,
        endedAt: at,
        turn: null,
        verification: null,
        review: null,
        verdict: "open",
        reason: "",
      });
    }
    const attempt = attempts.at(-1);
    if (!attempt) continue;
    if ("receipt" in event && event.type !== "quiesced") attempt.endedAt = at;
    if (event.type === "turn-ended") attempt.turn = event.receipt;
    if (event.type === "candidate-verified") attempt.verification = event.receipt;
    if (event.type === "candidate-reviewed") attempt.review = event.receipt;
    if (event.type === "attempt-refused") [attempt.verdict, attempt.reason] = ["refused", event.refusal.summary];
    if (event.type === "candidate-accepted") [attempt.verdict, attempt.reason] = ["accepted", ""];
    if (event.type === "lane-settled" && event.outcome.kind === "asked" && attempt.verdict === "open")
      attempt.reason = event.outcome.question.summary;
  }
  return attempts;
}

function checkChanges(run: Run, baseline: CheckResult[], latest: CheckResult[]): CheckChange[] {
  // A report goes to colleagues and into pull requests, where a later maker could read the names of held-out cases.
  const casesOf = (result: CheckResult | null): Map<string, string> => {
    const cases: Case[] =
      result?.cases && !result.heldOut ? JSON.parse(readArtifact(run, result.cases.list).toString()) : [];
    return new Map(cases.map(({ id, status }) => [id, status]));
  };
  return [...new Set([...baseline, ...latest].map(({ name }) => name))].map((name) => {
    const find = (results: CheckResult[], code: string, oracle: string): CheckResult | null =>
      results.find((each) => each.name === name && each.code === code && each.oracle === oracle) ?? null;
    const before = find(baseline, "baseline", "baseline");
    const pinned = find(latest, "candidate", "baseline");
    const after = pinned?.status === "passed" ? (find(latest, "candidate", "candidate") ?? pinned) : pinned;
    const [old, now] = [casesOf(before), casesOf(after)];
    const all = [...new Set([...old.keys(), ...now.keys()])].map((id) => ({
      id,
      before: old.get(id) ?? "absent",
      after: now.get(id) ?? (after ? "absent" : "not run"),
    }));
    return {
      name,
      before,
      after,
      cases: all.filter((each) => each.before !== "passed" || (after && each.after !== "passed")),
    };
  });
}

function unprovenOf({
  run: { contract },
  summary,
  verification,
  reviews,
  checks,
}: Omit<Account, "unproven">): string[] {
  const unreported = checks.filter(({ after }) => after && !after.cases && !after.heldOut).map(({ name }) => name);
  const unfinished = summary.tasks
    .filter(({ state }) => state !== "completed" && state !== "replaced")
    .map(({ id }) => id);
  const notes: [unknown, string][] = [
    [
      summary.state !== "completed",
      `The objective was not met${summary.branch ? `: the branch is partial, and lacks ${listed(unfinished)}` : ""}.`,
    ],
    [checks.length === 0, "No check ran."],
    [!contract.holdout, "There were no held-out checks, so code that special-cases the visible tests would pass them."],
    [reviews.length === 0, "No reviewer read the change."],
    [reviews.at(-1)?.independence === "context", "The reviewer was not seen to be another model than the maker."],
    [unreported.length > 0, `Only an exit code speaks for ${listed(unreported)}: there is no list of cases.`],
    [
      verification?.evidence.newTests === "pass-on-baseline",
      "The maker's new tests pass on the baseline too, so they prove nothing about the change.",
    ],
    [
      verification?.oracleEdits.length,
      `The change edits existing tests or runner settings: ${listed(verification?.oracleEdits ?? [])}.`,
    ],
    [
      verification?.tolerated.length,
      `These stayed red, as \`tolerate\` allows: ${listed(verification?.tolerated ?? [])}.`,
    ],
    [summary.flaky.length, `These are flaky, and count as no evidence: ${listed(summary.flaky)}.`],
    [contract.sandbox === "none", "The agents and checks ran with no sandbox."],
    [
      contract.repository.leftOut.length,
      `The run did not see ${counted(contract.repository.leftOut.length, "uncommitted file")}: ${listed(contract.repository.leftOut)}.`,
    ],
    [
      summary.lostHosts.length,
      `These hosts were lost with work on them, and their cleanup is unproven: ${listed(summary.lostHosts)}.`,
    ],
    [
      summary.spent.tokens > 0,
      `An agent reported no cost, so its ${summary.spent.tokens} tokens are not in the spend.`,
    ],
  ];
  return notes.filter(([applies]) => applies).map(([, note]) => note);
}
