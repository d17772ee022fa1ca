import type { VerificationReceipt } from "../../schemas/receipt.ts";
import type { Run } from "../evidence/run.ts";
import { compose, listTree, writeBlob } from "../git/trees.ts";
import { alteredInlineTests, type Edit, holdsTests, lostAssertions, withoutNewExits } from "./assertions.ts";
import { bites, type Flaw, weakenedCases } from "./judge.ts";
import type { Crossing, Oracle } from "./oracle.ts";
import type { Sampler } from "./sampler.ts";
import { casesWith, listed, standingOf } from "./standing.ts";
import { occurrences } from "./syntax.ts";
import { type Entry, START, type Trial, tryCheck } from "./trial.ts";

export interface Examination {
  run: Run;
  sampler: Sampler;
  oracle: Oracle;
  crossing: Crossing;
  base: string;
  commit: string;
  edits: Edit[];
  /** Whether `amend` or a person allows this change to the tests. */
  isGranted(edit: Edit): boolean;
}

/** A flaw, with the trial whose output explains it. */
export type Finding = Flaw & { trial?: Trial };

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
  if (findings.length === 0) findings.push(...(await earlyExits(examination, entries)));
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
  { run, sampler, oracle, crossing, base, commit }: Examination,
  entry: Entry,
  altered: { path: string; name: string | null }[],
  amendedInline: boolean,
): Promise<{ findings: Finding[]; trials: Trial[]; pinned: boolean; bites: boolean }> {
  const { check } = entry;
  const { start } = crossing;
  const crossed = crossing.edits.length > 0;
  const [pinned, own, probed, original] = await Promise.all([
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
    findings.push(...found(own, true).filter(({ kind }) => !findings.some((other) => other.kind === kind)));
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

/** Code that ends the process as it is loaded makes any check pass. So the checks must also pass without that. */
async function earlyExits(
  { run, sampler, oracle, crossing, edits, isGranted }: Examination,
  entries: Entry[],
): Promise<Finding[]> {
  const exiting = edits.flatMap((edit) => {
    const text =
      edit.after && !oracle.isPinned(edit.path) && !isGranted(edit)
        ? withoutNewExits(run.contract.presets, edit)
        : null;
    return text === null ? [] : { edit, text };
  });
  if (exiting.length === 0) return [];
  const paths = await Promise.all(
    exiting.map(async ({ edit: { raw, after }, text }) => ({
      raw,
      entry: { mode: after?.mode ?? "100644", id: await writeBlob(run, text) },
    })),
  );
  const commit = await compose(run, crossing.pinned, paths);
  const pairing = { base: crossing.start, commit, side: { code: "candidate", oracle: "baseline" } } as const;
  const trials = await Promise.all(
    entries.map((entry) => tryCheck(run, sampler, { ...entry, decisive: false }, pairing)),
  );
  const files = exiting.map(({ edit }) => edit.path);
  return trials
    .filter(({ flaws }) => flaws.length > 0)
    .map((trial) => {
      const subject = trial.entry.check.name;
      const detail = `The check "${subject}" passes only because ${listed(files)} now exits early.`;
      return { kind: "early-exit", subject, detail, amendable: true, failed: files, trial };
    });
}
