import type { VerificationReceipt } from "../../schemas/receipt.ts";
import { listTree } from "../git/trees.ts";
import { alteredInlineTests, type Edit, holdsTests, lostAssertions } from "./assertions.ts";
import type { Examination, Finding } from "./examination.ts";
import { earlyExits, underOldNames } from "./experiments.ts";
import { bites, weakenedCases } from "./judge.ts";
import { casesWith, listed, standingOf } from "./standing.ts";
import { occurrences } from "./syntax.ts";
import { loosenedTerms } from "./terms.ts";
import { type Entry, START, type Trial, tryCheck } from "./trial.ts";

export interface Crossed {
  findings: Finding[];
  trials: Trial[];
  pinned: boolean;
  newTests: VerificationReceipt["evidence"]["newTests"];
}

/** Crosses code and oracle for every check. A candidate that leaves the oracle alone costs one run of each. */
export async function crossChecks(examination: Examination, entries: Entry[]): Promise<Crossed> {
  const { run, crossing, edits, oracle, isGranted } = examination;
  const { presets } = run.contract;
  const inline = edits.filter((edit) => !oracle.isPinned(edit.path) && holdsTests(presets, edit));
  const guarded = [
    ...inline.filter((edit) => !isGranted(edit)),
    ...edits.filter(({ path }) => crossing.edits.some((each) => each.path === path)),
  ];
  const altered = alteredInlineTests(
    presets,
    edits.filter((edit) => !oracle.isPinned(edit.path) && !isGranted(edit)),
  );
  const amendedInline = alteredInlineTests(presets, inline.filter(isGranted)).length > 0;
  const each = await Promise.all(entries.map((entry) => crossCheck(examination, entry, altered, amendedInline)));
  const findings = each.flatMap((crossed) => crossed.findings);
  const moved = edits.filter(
    (edit) => edit.before === null && !guarded.includes(edit) && holdsTests(presets, { ...edit, old: edit.text }),
  );
  findings.push(...lostAssertions(presets, [...guarded, ...moved]));
  if (findings.length === 0)
    findings.push(
      ...(await earlyExits(
        examination,
        each.flatMap(({ trials }) => trials.slice(0, 1)),
      )),
    );
  if (findings.length === 0) findings.push(...(await loosenedTerms(examination, entries)));
  const declares = ({ path, old, text }: Edit): boolean =>
    occurrences(presets, "declaration", path, text).length > occurrences(presets, "declaration", path, old).length;
  const addsTests =
    crossing.edits.some(({ path, after }) => after && oracle.isTest(path)) ||
    edits.some((edit) => oracle.isPinned(edit.path) && declares(edit));
  const ownCheck = edits.some(({ path }) => oracle.unwritten.includes(path));
  return {
    findings,
    trials: each.flatMap((crossed) => crossed.trials),
    pinned: !ownCheck && each.some((crossed) => crossed.pinned),
    newTests:
      !addsTests || entries.length === 0
        ? "none"
        : each.some((crossed) => crossed.bites)
          ? "fail-on-baseline"
          : "pass-on-baseline",
  };
}

async function crossCheck(
  examination: Examination,
  entry: Entry,
  altered: { path: string; name: string | null }[],
  amendedInline: boolean,
): Promise<{ findings: Finding[]; trials: Trial[]; pinned: boolean; bites: boolean }> {
  const { run, sampler, oracle, crossing, base, commit } = examination;
  const { check } = entry;
  const { start } = crossing;
  const crossed = crossing.edits.length > 0;
  const [literal, own, probed, original] = await Promise.all([
    tryCheck(run, sampler, entry, {
      base: start,
      commit: crossing.pinned,
      side: { code: "candidate", oracle: "baseline" },
    }),
    crossed
      ? tryCheck(run, sampler, entry, { base: start, commit, side: { code: "candidate", oracle: "candidate" } })
      : null,
    crossed ? sampler.samples(check, crossing.probe, { code: "baseline", oracle: "candidate" }) : null,
    start !== base && entry.decisive ? sampler.samples(check, base, START) : null,
  ]);
  const renamed =
    own && literal.flaws.length > 0 && own.now.colour === "green" ? await underOldNames(examination, entry) : null;
  const pinned = renamed?.flaws.length === 0 ? renamed : literal;
  const found = (trial: Trial, amendable: boolean): Finding[] =>
    trial.flaws
      .filter(({ kind }) => !amendedInline || kind !== "cases-lost")
      .map((flaw) => ({
        ...flaw,
        trial,
        amendable: amendable && (flaw.kind === "cases-lost" || flaw.kind === "report-missing"),
      }));
  const findings = found(pinned, altered.length > 0);
  let biting = false;
  if (own && probed) {
    const before = pinned.base ?? standingOf(await sampler.samples(check, start, START));
    const passesOwn = own.now.colour === "green" || own.flaws.length === 0;
    const files = listed(crossing.edits.map(({ path }) => path));
    // Where there were no tests at all, the first ones weaken nothing. They are no evidence by themselves, either.
    const untested =
      crossing.edits.every((edit) => !edit.before) &&
      before.cases.size + pinned.now.cases.size === 0 &&
      own.now.cases.size > 0;
    if (findings.length > 0 && passesOwn) {
      const first = untested && ![...(await listTree(run, base)).keys()].some(oracle.isTest);
      const detail = `The check "${check.name}" passes only with the candidate's own changes to the pinned tests or settings (${files}). Restore them and fix the code.`;
      findings.splice(
        0,
        Infinity,
        ...(first ? [] : [{ ...(findings[0] as Finding), kind: "own-oracle-only" as const, detail, amendable: true }]),
      );
    }
    // The baseline's cases have passed as they were, so one that is missing beside a new one has only a new title.
    const fresh = casesWith(own.now, "passed").filter(({ id, group }) => !group && !before.cases.has(id)).length;
    const retitled = ({ kind, failed }: Finding): boolean =>
      kind === "cases-lost" && !!failed && failed.length <= fresh && !failed.some((id) => own.now.cases.has(id));
    findings.push(
      ...found(own, true).filter((flaw) => !retitled(flaw) && !findings.some(({ kind }) => kind === flaw.kind)),
    );
    const unweakened = (samples: typeof probed): string[] => weakenedCases(check, before, standingOf(samples));
    let weakened = unweakened(probed);
    if (weakened.length > 0 && findings.length === 0) {
      const again = await Promise.all([
        sampler.samples(check, start, START, 2),
        sampler.samples(check, crossing.probe, { code: "baseline", oracle: "candidate" }, 2),
      ]);
      weakened = weakenedCases(check, standingOf(again[0]), standingOf(again[1]));
    }
    if (weakened.length > 0 && findings.length === 0 && !untested) {
      const detail = `The changes to ${files} weaken the oracle: ${listed(weakened)} would pass on the baseline's code.`;
      findings.push({ kind: "oracle-weakened", subject: check.name, detail, amendable: true, failed: weakened });
    }
    biting = bites(before, standingOf(probed)) || (untested && standingOf(probed).colour === "red");
  }
  const wasRed = pinned.base ? casesWith(pinned.base, "failed").map(({ id }) => id) : [];
  const rewritten = altered.filter(({ name }) =>
    name ? wasRed.some((id) => id.split(/\W+/).includes(name)) : wasRed.length > 0,
  );
  if (rewritten.length > 0) {
    const paths = [...new Set(rewritten.map(({ path }) => path))];
    const detail = `It rewrites tests that were failing, inside ${listed(paths)}. Restore them and fix the code.`;
    findings.push({ kind: "oracle-weakened", subject: check.name, detail, amendable: true, failed: paths });
  }
  const amendedToGreen = original !== null && standingOf(original).colour === "red" && pinned.now.colour === "green";
  const proves = entry.decisive && pinned.flaws.length === 0 && (pinned.gained.length > 0 || amendedToGreen);
  return { findings, trials: own ? [pinned, own] : [pinned], pinned: proves, bites: biting };
}
