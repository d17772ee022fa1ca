import type { Check } from "../../schemas/contract.ts";
import type { Verify } from "../../schemas/effect.ts";
import type { Artifact } from "../../schemas/primitives.ts";
import type { Unsealed, VerificationReceipt } from "../../schemas/receipt.ts";
import { promotedFlaws } from "../advisor/promoted.ts";
import { loginSecrets } from "../agents/login.ts";
import type { Run } from "../evidence/run.ts";
import { taskOf } from "../evidence/tasks.ts";
import { type Change, compare, describeCandidate, listTree } from "../git/trees.ts";
import { matcher } from "../globs.ts";
import type { Job } from "../job.ts";
import { activeClock } from "../sandbox/clock.ts";
import { SetupFailed } from "../workspace/dependencies.ts";
import { readerOf, splitKey } from "../workspace/manifests.ts";
import { type Edit, holdsTests } from "./assertions.ts";
import { type Crossed, crossChecks } from "./crossed.ts";
import type { Finding } from "./examination.ts";
import { HELD_OUT, heldOutCheck } from "./execute.ts";
import { feedbackOf, fingerprintOf } from "./feedback.ts";
import { cross, type Oracle, oracleOf } from "./oracle.ts";
import { Sampler } from "./sampler.ts";
import { flawOver, readChange } from "./scope.ts";
import { addedSecrets } from "./secrets.ts";
import { casesWith, standingOf } from "./standing.ts";
import { type Entry, START, tryCheck } from "./trial.ts";

type Request = Omit<Verify, "kind" | "id">;

interface Verdict extends Omit<Crossed, "findings"> {
  findings: (Finding & { log?: Artifact })[];
  heldOut: boolean;
  oracleEdits: string[];
  visual: VerificationReceipt["visual"];
}

const UNCHECKED: Omit<Verdict, "findings"> = {
  trials: [],
  pinned: false,
  newTests: "none",
  heldOut: false,
  oracleEdits: [],
  visual: null,
};
/** A receipt passes through Temporal. Of a larger number of results it keeps those that did not pass first. */
const MAX_RESULTS = 120;

/** The mechanical gate: everything about a candidate that needs no model's opinion. */
export async function verify(run: Run, job: Job, request: Request): Promise<Unsealed<VerificationReceipt>> {
  const { base, commit } = request.candidate;
  const clock = activeClock(Infinity, () => clock.read());
  const sampler = new Sampler(run, job, request);
  try {
    const candidate = await describeCandidate(run, base, commit);
    const oracle = await oracleFor(
      run,
      base,
      request.checks.tasks.flatMap((task) => taskOf(run, task).checks),
    );
    const verdict = await examine(run, job, sampler, oracle, request).catch((error): Verdict => {
      if (!(error instanceof SetupFailed)) throw error;
      return {
        ...UNCHECKED,
        findings: flawOver("setup", ["setup"], error.message).map((flaw) => ({ ...flaw, log: error.log })),
      };
    });
    const findings = verdict.findings.slice(0, 20);
    const all = (key: "gained" | "regressed" | "unstable" | "tolerated"): string[] => [
      ...new Set(verdict.trials.flatMap((trial) => trial[key])),
    ];
    const some = (names: string[]): string[] => names.slice(0, 50).map((name) => name.slice(0, 200));
    const passed = ({ status }: { status: string }): number => Number(status === "passed");
    const { results } = sampler;
    return {
      kind: "verification",
      candidate,
      checks:
        results.length > MAX_RESULTS ? results.sort((a, b) => passed(a) - passed(b)).slice(0, MAX_RESULTS) : results,
      problems: findings.map(({ kind, subject, detail, amendable }) => ({ kind, subject, detail, amendable })),
      fingerprint: findings.length > 0 ? await fingerprintOf(run, base, oracle, findings) : null,
      feedback: findings.length > 0 ? feedbackOf(run, findings) : null,
      evidence: { pinned: verdict.pinned, heldOut: verdict.heldOut, newTests: verdict.newTests },
      progress: { gained: all("gained").length, regressed: all("regressed").length },
      oracleEdits: some(verdict.oracleEdits),
      unstable: some(all("unstable")),
      tolerated: some(all("tolerated")),
      visual: verdict.visual,
      activeMs: clock.read(),
    };
  } finally {
    clock.stop();
    await sampler.close();
  }
}

/** The oracle at `base`: what the contract and presets name, and what the run's checks and `more` execute. */
export async function oracleFor(run: Run, base: string, more: Check[]): Promise<Oracle> {
  const { contract } = run;
  const files = await listTree(run, contract.repository.baseline);
  const { changes } = await compare(run, contract.repository.baseline, base);
  const now = changes.length > 0 ? new Map(files) : files;
  for (const { path, after } of changes) after ? now.set(path, after) : now.delete(path);
  const checks = [...contract.checks, ...contract.tasks.flatMap((task) => task.checks), ...more];
  return oracleOf({ ...contract, subfolder: contract.repository.subfolder }, checks, now, readerOf(run, now));
}

async function examine(run: Run, job: Job, sampler: Sampler, known: Oracle, request: Request): Promise<Verdict> {
  const { contract } = run;
  const { base, commit } = request.candidate;
  const { changes } = await compare(run, base, commit);
  const atMerge = request.task === null && request.checks.run === "hold";
  // What has landed may have done this task's work already. Then its own checks say so.
  const mayBeDone =
    request.checks.run !== "pass" && request.checks.tasks.length > 0 && base !== contract.repository.baseline;
  if (changes.length === 0 && !atMerge && !mayBeDone)
    return { ...UNCHECKED, findings: flawOver("empty", ["change"], "The maker changed nothing.") };
  const taskScope = request.task && taskOf(run, request.task).scope;
  const { edits, flaws } = await readChange(
    run,
    changes,
    [contract.scope, ...(taskScope ? [taskScope] : [])],
    request.task !== null,
  );
  if (flaws.length > 0) return { ...UNCHECKED, findings: flaws };

  const oracle = await withReportedFiles(run, sampler, known, edits, request);
  const isGranted = await grantsOf(run, request);
  const crossing = await cross(run, oracle, base, commit, isGranted);
  const touchesOracle = crossing.edits.length + crossing.granted.length > 0;
  const entries = entriesOf(run, request, touchesOracle);
  const crossed = await crossChecks({ run, sampler, oracle, crossing, base, commit, edits, isGranted }, entries);
  const oracleEdits = [...crossing.edits, ...crossing.granted].filter(({ before }) => before).map(({ path }) => path);
  const verdict: Verdict = { ...crossed, heldOut: false, oracleEdits, visual: null };
  if (verdict.findings.length > 0 || atMerge) return verdict;

  verdict.findings.push(...(await addedSecrets(run, edits, loginSecrets(run))), ...(await promotedFlaws(run, edits)));
  const held = request.checks.run === "pass" && verdict.findings.length === 0 ? heldOutCheck(run) : null;
  if (held) {
    const pairing = {
      base: contract.repository.baseline,
      commit: crossing.pinned,
      side: { code: "candidate", oracle: "baseline" },
    } as const;
    const trial = await tryCheck(run, sampler, { check: held, mode: "pass", decisive: true }, pairing);
    verdict.heldOut = trial.flaws.length === 0 && trial.gained.length > 0;
    if (trial.flaws.length > 0)
      verdict.findings.push(
        ...flawOver("held-out-failed", [HELD_OUT], "The held-out checks failed.").map((flaw) => ({
          ...flaw,
          hidden: trial,
        })),
      );
  }
  if (!contract.visual || request.checks.run !== "pass" || verdict.findings.length > 0) return verdict;
  const { compareVisual } = await import("../visual/gate.ts");
  const { comparison, flaws: vetoes } = await compareVisual(run, job, contract.visual, crossing.pinned);
  return { ...verdict, visual: comparison, findings: vetoes };
}

function entriesOf(run: Run, { task, checks }: Request, touchesOracle: boolean): Entry[] {
  const whole = checks.run === "pass";
  const shared = checks.run === "hold-if-oracle-changed" && !touchesOracle ? [] : run.contract.checks;
  return [
    ...shared.map((check): Entry => ({ check, mode: whole ? "pass" : "hold", decisive: whole })),
    ...checks.tasks.flatMap((ref) =>
      taskOf(run, ref).checks.map((check): Entry => ({ check, mode: "pass", decisive: ref.id === task?.id })),
    ),
  ];
}

/** Adds the files that the base's reports name, unless they are source files with tests inside. */
async function withReportedFiles(
  run: Run,
  sampler: Sampler,
  oracle: Oracle,
  edits: Edit[],
  request: Request,
): Promise<Oracle> {
  const { presets, repository } = run.contract;
  const isSource = matcher(presets.flatMap(({ sources }) => sources));
  const open = edits.filter(
    (edit) => edit.before && !oracle.isPinned(edit.path) && !holdsTests(presets, edit) && !isSource(edit.path),
  );
  if (open.length === 0) return oracle;
  const own = request.task ? taskOf(run, request.task).checks : [];
  const samples = await Promise.all([
    ...run.contract.checks.map((check) => sampler.samples(check, repository.baseline, START)),
    ...own.map((check) => sampler.samples(check, request.candidate.base, START)),
  ]);
  const standings = samples.map(standingOf);
  const named = new Set(
    standings.flatMap((each) => [...casesWith(each, "passed"), ...casesWith(each, "failed")].map(({ file }) => file)),
  );
  return { ...oracle, isPinned: (path) => named.has(path) || oracle.isPinned(path) };
}

/** `amend` grants a file in advance. A person grants it exactly as it stood in the candidate that they saw. */
async function grantsOf(run: Run, { approvedOracles }: Request): Promise<(change: Change, key?: string) => boolean> {
  const amendments = run.contract.amend.map(splitKey).map(({ file, key }) => ({ matches: matcher([file]), key }));
  const approved = await Promise.all(approvedOracles.map((commit) => compare(run, `${commit}^`, commit)));
  const versions = new Set(approved.flatMap(({ changes }) => changes.map(({ path, after }) => `${after?.id} ${path}`)));
  return ({ path, after }, key) =>
    versions.has(`${after?.id} ${path}`) ||
    amendments.some((each) => each.matches(path) && (each.key === null || each.key === key));
}
