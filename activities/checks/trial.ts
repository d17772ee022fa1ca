import type { Check } from "../../schemas/contract.ts";
import type { Artifact } from "../../schemas/primitives.ts";
import type { Run } from "../evidence/run.ts";
import { listTree, readText } from "../git/trees.ts";
import { logLines } from "./excerpt.ts";
import type { Sample } from "./execute.ts";
import { namedFailures } from "./fingerprint.ts";
import { type Judgement, judgeCheck } from "./judge.ts";
import type { Sampler, Side } from "./sampler.ts";
import { casesWith, listed, type Standing, standingOf } from "./standing.ts";
import { occurrences } from "./syntax.ts";

/** A check this quick can be run more often before its flip is believed. */
const CHEAP_MS = 500;

export const START: Side = { code: "baseline", oracle: "baseline" };

export interface Entry {
  check: Check;
  mode: "pass" | "hold";
  /** Its going from red to green would speak for the objective. */
  decisive: boolean;
}

export interface Trial extends Judgement {
  entry: Entry;
  base: Standing | null;
  now: Standing;
  log: Artifact;
  baseLog: Artifact | null;
}

interface Pairing {
  base: string;
  commit: string;
  side: Side;
}

/** Runs one check on a commit and judges it beside the base, rerunning whatever decides by flipping. */
export async function tryCheck(
  run: Run,
  sampler: Sampler,
  entry: Entry,
  { base, commit, side }: Pairing,
): Promise<Trial> {
  const { check, mode, decisive } = entry;
  const atBase = (count: number): Promise<Sample[]> => sampler.samples(check, base, START, count);
  const atCommit = (count: number): Promise<Sample[]> => sampler.samples(check, commit, side, count);
  let [after, before] = await Promise.all([atCommit(1), decisive ? atBase(1) : null]);
  if (after.some(({ result, cases }) => result.status !== "passed" || cases)) before ??= await atBase(1);

  const declaring = await declaringFiles(run, base, before);
  const judge = (): Trial => {
    const [was, now] = [before && standingOf(before), standingOf(after)];
    const logOf = (samples: Sample[]): Artifact =>
      ((samples.findLast(({ result }) => result.status !== "passed") ?? samples[0]) as Sample).result.log;
    const judgement = judgeCheck(check, was, now, { mode, tolerate: run.contract.tolerate, declaring });
    return { ...judgement, entry, base: was, now, log: logOf(after), baseLog: before && logOf(before) };
  };
  const first = withNamedRegressions(run, judge());
  const refused = first.flaws.length > 0;
  const proves = decisive && !refused && first.gained.length > 0 && side.oracle === "baseline";
  // Reds that stay while others are fixed, and then stay again, may be red by chance.
  const stuck = refused && first.gained.length > 0 && !first.now.timedOut && sampler.seenBefore([check, first.flaws]);
  const lost = first.flaws.some(({ kind }) => kind === "cases-lost");
  const rerun = proves || stuck || (refused && first.regressed.length > 0 && !first.now.timedOut);
  if (!rerun && !lost) return first;
  const cheap = check.network.length === 0 && (after[0]?.result.activeMs ?? 0) < CHEAP_MS;
  const count = stuck ? after.length + 2 : proves && cheap && run.contract.checks.includes(check) ? 4 : 2;
  const rebase = (proves || lost) && !first.base?.timedOut;
  [after, before] = await Promise.all([rerun ? atCommit(count) : after, rebase ? atBase(count) : before]);
  const second = judge();
  if (!second.flaws.some(({ kind }) => kind === "flaky")) return second;
  // It may have been flaky all along.
  before = await atBase((before?.length ?? 0) + (cheap ? 5 : 2));
  return judge();
}

/** A red check with no list of cases has got worse if it names a new failure beside one that it named before. */
function withNamedRegressions(run: Run, trial: Trial): Trial {
  const { entry, base, now, log, baseLog, flaws } = trial;
  if (
    entry.mode !== "hold" ||
    flaws.length > 0 ||
    !baseLog ||
    base?.colour !== "red" ||
    now.colour !== "red" ||
    now.cases.size > 0
  )
    return trial;
  const [before = [], after = []] = [baseLog, log].map((each) => namedFailures(logLines(run, each)));
  const failed = after.filter((name) => !before.includes(name));
  if (failed.length === 0 || failed.length === after.length) return trial;
  const detail = `The check "${entry.check.name}" has new failures: ${listed(failed)}.`;
  return { ...trial, flaws: [{ kind: "check-failed", subject: entry.check.name, detail, amendable: false, failed }] };
}

async function declaringFiles(run: Run, base: string, samples: Sample[] | null): Promise<Set<string>> {
  const unloaded = samples
    ? casesWith(standingOf(samples), "failed").flatMap(({ group, file }) => (group && file) || [])
    : [];
  const declaring = new Set<string>();
  for (const path of unloaded) {
    const text = await readText(run, (await listTree(run, base)).get(path));
    if (occurrences(run.contract.presets, "declaration", path, text).length > 0) declaring.add(path);
  }
  return declaring;
}
