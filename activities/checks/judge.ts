import type { Check } from "../../schemas/contract.ts";
import type { Case, Problem } from "../../schemas/observation.ts";
import { casesWith, leafName, listed, type Standing, successors } from "./standing.ts";

export interface Terms {
  /** `hold` asks only that nothing gets worse. */
  mode: "pass" | "hold";
  tolerate: string[];
  /** Files that declare cases, and so cannot pass as a whole without running any. */
  declaring: Set<string>;
}

/** A problem, with the names of what failed. Null where only the check's output can tell. */
export interface Flaw extends Problem {
  failed: string[] | null;
}

export interface Judgement {
  flaws: Flaw[];
  gained: string[];
  regressed: string[];
  unstable: string[];
  tolerated: string[];
}

/** What one check's results on a candidate mean beside those on its base. */
export function judgeCheck(check: Check, base: Standing | null, now: Standing, terms: Terms): Judgement {
  const { name } = check;
  const hold = terms.mode === "hold";
  const wholeTolerated = terms.tolerate.includes(name) || terms.tolerate.includes(check.run);
  const was = (each: Case): Case["status"] | undefined => base?.cases.get(each.id)?.status;
  const isTolerated = (each: Case): boolean => wholeTolerated || terms.tolerate.some((entry) => namesCase(entry, each));
  const mayFail = (each: Case): boolean => {
    if (was(each) === "unstable") return true;
    if (was(each) === "failed") return hold || isTolerated(each) || base?.colour === "green";
    return hold && was(each) === undefined && base?.colour === "red";
  };
  const [failing, wavering] = [casesWith(now, "failed"), casesWith(now, "unstable")];
  const blocking = failing.filter((each) => !mayFail(each));
  const unproven = now.colour === "green" ? [] : wavering.filter((each) => was(each) !== "passed" && !mayFail(each));
  const unexplained =
    now.colour !== "green" && (now.timedOut || now.severalFailed || failing.length + wavering.length === 0);
  const mayStayRed = base !== null && base.colour !== "green" && (hold || wholeTolerated);
  const flaw = (kind: Problem["kind"], detail: string, failed: string[] | null): Flaw[] => [
    { kind, subject: name, detail, amendable: false, failed },
  ];

  let flaws: Flaw[] = [];
  const lost = base ? lostCases(base, now, terms.declaring) : [];
  const declared = check.report !== "auto" && check.report !== "none";
  if (blocking.length > 0) {
    flaws = flaw("check-failed", `The check "${name}" failed: ${listed(ids(blocking))}.`, ids(blocking));
  } else if (unexplained && now.colour === "red" && !mayStayRed) {
    flaws = flaw(
      "check-failed",
      `The check "${name}" ${now.timedOut ? "ran out of time" : "failed"}.`,
      now.timedOut ? ["timeout"] : null,
    );
  } else if (unproven.length > 0 || (unexplained && now.colour === "mixed" && base?.colour === "red" && !mayStayRed)) {
    const which = unproven.length > 0 ? `: ${listed(ids(unproven))}` : "";
    flaws = flaw("flaky", `The check "${name}" is flaky, passing and failing on the same tree${which}.`, ids(unproven));
  } else if (lost.length > 0) {
    const detail = `The check "${name}" no longer runs ${lost.length} of the baseline's cases, which are missing or skipped: ${listed(lost)}.`;
    flaws = flaw("cases-lost", detail, lost);
  } else if (now.cases.size === 0 && now.colour !== "red" && (declared || (base?.cases.size ?? 0) > 0)) {
    flaws = flaw("report-missing", `The check "${name}" gave a missing or empty report, which is no pass.`, []);
  }

  const next = base ? successors(base, now) : () => undefined;
  const loaded = (each: Case): boolean => each.group && !next(each) && now.colour === "green";
  const fixed = base ? casesWith(base, "failed").filter((each) => next(each)?.status === "passed" || loaded(each)) : [];
  const broken = base ? casesWith(base, "passed").filter((each) => next(each)?.status === "failed") : [];
  const flipped = (from: string, to: string): string[] => (base?.colour === from && now.colour === to ? [name] : []);
  const qualified = (cases: Case[], whole: string[]): string[] =>
    cases.length > 0 ? ids(cases).map((id) => `${name}: ${id}`) : whole;
  const shaky = [
    ...new Map([...(base ? casesWith(base, "unstable") : []), ...wavering].map((each) => [each.id, each])).values(),
  ];
  const mixed = now.colour === "mixed" || base?.colour === "mixed";
  const stillRed = hold || flaws.length > 0 || now.colour !== "red";
  return {
    flaws,
    gained: qualified(
      fixed,
      base && casesWith(base, "unstable").length > 0 && casesWith(base, "failed").length === 0
        ? []
        : flipped("red", "green"),
    ),
    regressed: qualified(broken, flipped("green", "red")),
    unstable: mixed || shaky.length > 0 ? qualified(shaky, [name]) : [],
    tolerated: stillRed ? [] : qualified(failing.filter(isTolerated), wholeTolerated ? [name] : []),
  };
}

/** What was red on the base and is green there under the candidate's oracle. */
export function weakenedCases(check: Check, base: Standing, crossed: Standing): string[] {
  const next = successors(base, crossed);
  const cases = casesWith(base, "failed").filter((each) => next(each)?.status === "passed");
  return cases.length > 0 ? ids(cases) : base.colour === "red" && crossed.colour === "green" ? [check.name] : [];
}

/** Whether the candidate's oracle finds something wrong with the base's code that the base's own oracle does not. */
export function bites(base: Standing, crossed: Standing): boolean {
  if (base.colour === "green" && crossed.colour === "red") return true;
  return casesWith(crossed, "failed").some(({ id }) => (base.cases.get(id)?.status ?? "passed") === "passed");
}

function lostCases(base: Standing, now: Standing, declaring: Set<string>): string[] {
  const next = successors(base, now);
  const lost = [...base.cases.values()].filter((each) => {
    const successor = next(each);
    if (each.status === "skipped" || each.status === "unstable") return false;
    if (successor?.status === "skipped") return true;
    // A file that failed to load gives way to its cases. One that passes with none of them has exited early.
    if (each.group) return each.status === "failed" && successor?.status === "passed" && declaring.has(each.file ?? "");
    return successor === undefined;
  });
  return ids(lost);
}

function namesCase(entry: string, { id, file }: Case): boolean {
  const name = leafName(id).replace(/^.*::/, "");
  const pattern = new RegExp(`^${entry.replace(/[.+?^${}()|[\]\\]/g, "\\$&").replace(/\*+/g, ".*")}$`);
  return (
    [id, leafName(id), name, file ?? id].some((form) => pattern.test(form)) ||
    entry.endsWith(`: ${id}`) ||
    entry.endsWith(`::${name}`)
  );
}

function ids(cases: Case[]): string[] {
  return cases.map(({ id }) => id);
}
