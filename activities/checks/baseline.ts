import { basename, isAbsolute } from "node:path";
import type { Check } from "../../schemas/contract.ts";
import type { Fault } from "../../schemas/observation.ts";
import type { BaselineReceipt, Unsealed } from "../../schemas/receipt.ts";
import { artifactPath } from "../evidence/artifacts.ts";
import type { Run } from "../evidence/run.ts";
import { listTree, readText } from "../git/trees.ts";
import type { Job } from "../job.ts";
import { activeClock } from "../sandbox/clock.ts";
import { isWithin } from "../sandbox/confinement.ts";
import { borrowedLayers, untrackedPaths } from "../workspace/borrow.ts";
import { dependenciesOf, SetupFailed } from "../workspace/dependencies.ts";
import { readerOf } from "../workspace/manifests.ts";
import { expandCommand, missingProgram, programsOf, scriptsOf } from "./commands.ts";
import { logLines } from "./excerpt.ts";
import { heldOutCheck, type Sample } from "./execute.ts";
import { Sampler } from "./sampler.ts";
import { START } from "./trial.ts";

const NOT_FOUND = /([^\s:'"]+)['"]?: (?:command not found|not found|No such file or directory|Permission denied)$/;
const MISSING_FILE = /No such file|ENOENT|not found|cannot open|can't open|cannot find|FileNotFound|missing/i;

/** Runs the checks on the baseline, before any agent is paid. One that cannot run at all is the environment's fault. */
export async function checkBaseline(run: Run, job: Job): Promise<Unsealed<BaselineReceipt>> {
  const { checks, tasks, repository, budget, visual } = run.contract;
  const clock = activeClock(Infinity, () => clock.read());
  const sampler = new Sampler(run, job, { granted: [], limitMs: budget.timeMs });
  const receipt = (red: string[], fault: Fault | null): Unsealed<BaselineReceipt> => ({
    kind: "baseline",
    checks: sampler.results.slice(0, 120),
    red: red.slice(0, 50).map((name) => name.slice(0, 200)),
    fault,
    activeMs: clock.read(),
  });
  try {
    await dependenciesOf(run, job, repository.baseline);
    // A task's own checks run when it does, unless their program looks to be missing.
    const own = new Map(
      tasks.flatMap((task) => task.checks).map((check) => [missingProgram(check.run, run.env.PATH), check]),
    );
    own.delete(null);
    const all = [...checks, ...own.values(), ...[heldOutCheck(run)].filter((check) => check !== null)];
    const samples = await Promise.all(
      all.map(async (check) => (await sampler.samples(check, repository.baseline, START))[0] as Sample),
    );
    const faults = await Promise.all(all.map((check, index) => faultOf(run, check, samples[index] as Sample)));
    const red = samples.flatMap(({ result, cases }) => {
      const failed = result.heldOut ? [] : (cases ?? []).filter(({ status }) => status === "failed");
      return result.status === "passed"
        ? []
        : failed.length > 0
          ? failed.map(({ id }) => `${result.name}: ${id}`)
          : result.name;
    });
    const fault = faults.find(Boolean) ?? null;
    if (visual && !fault) await (await import("../visual/gate.ts")).captureBaseline(run, job, visual);
    return receipt(red, fault);
  } catch (error) {
    if (!(error instanceof SetupFailed)) throw error;
    const last = logLines(run, error.log).slice(-6).join("\n").slice(-600);
    const fix = `Its whole output is in ${artifactPath(run, error.log)}. Correct \`setup\` or \`network\` in loopforge.yaml, or install the dependencies so that they can be borrowed.`;
    return receipt([], { cause: `${error.message}\n${last}`.trim(), fix });
  } finally {
    clock.stop();
    await sampler.close();
  }
}

async function faultOf(run: Run, check: Check, { result, cases }: Sample): Promise<Fault | null> {
  if (result.status !== "failed") return null;
  const { presets, repository, objective } = run.contract;
  const lines = logLines(run, result.log)
    .slice(-200)
    .map((line) => line.slice(0, 400));
  const cannotRun = (why: string, fix: string): Fault => ({
    cause: `The check "${check.name}" cannot run on the baseline: ${why.trim()}`,
    fix,
  });

  const borrowed = (await borrowedLayers(run)).map(({ path }) => path);
  const complaints = lines.filter((line) => MISSING_FILE.test(line));
  const unseen = complaints.length > 0 ? (await untrackedPaths(run)).filter((path) => !borrowed.includes(path)) : [];
  const mentions = (line: string, path: string): boolean =>
    line
      .split(/[\s'"`:,]+/)
      .some((word) => isWithin(word.replace(`${repository.path}/`, "").replace(/^\.\//, ""), path));
  const needed = unseen.find((path) => complaints.some((line) => mentions(line, path)) && !objective.includes(path));
  if (needed) {
    return cannotRun(
      `it needs ${needed}, which is not committed.`,
      `Add ${needed} to \`borrow\` in loopforge.yaml, have \`setup\` make it, or commit it.`,
    );
  }
  if (cases) return null;

  const files = await listTree(run, repository.baseline);
  const { texts } = await expandCommand(check.run, repository.subfolder, presets, readerOf(run, files));
  const scripts = scriptsOf(check.run, repository.subfolder, presets);
  const install =
    "Correct the command, or install what it needs. A tool outside PATH and the system's folders must be listed under `read`.";
  const absent = scripts.find(
    ({ path, first, observed }) =>
      first &&
      !observed &&
      !isAbsolute(path) &&
      !files.has(path) &&
      complaints.some((line) => line.includes(basename(path))),
  );
  if (absent && !result.heldOut && !objective.includes(basename(absent.path)))
    return cannotRun(`the baseline has no ${absent.path}.`, "Correct the command, or commit the script.");
  const known = lines.find((line) =>
    presets.some(({ unrunnable }) => unrunnable.some((pattern) => new RegExp(pattern).test(line))),
  );
  if (known) return cannotRun(known, install);
  if (result.exitCode !== 126 && result.exitCode !== 127) return null;

  const complaint = lines.findLast((line) => NOT_FOUND.test(line));
  const name = NOT_FOUND.exec(complaint ?? "")?.[1] ?? "";
  const sourcing = await Promise.all(
    scripts.map(async ({ path }) => /^\s*(\.|source) /m.test((await readText(run, files.get(path))) ?? "")),
  );
  const named = texts.some((text) => programsOf(text).includes(name));
  // What is missing may be the very program or function that the objective asks for.
  const wanted =
    name !== "" &&
    (objective.includes(basename(name)) ||
      (!named && (/^[^/].*\//.test(name) || sourcing.includes(true) || result.heldOut)));
  return wanted ? null : cannotRun(complaint ?? lines.at(-1) ?? `it exited with ${result.exitCode}.`, install);
}
