import { randomUUID } from "node:crypto";
import { existsSync, lstatSync, realpathSync, renameSync, rmdirSync } from "node:fs";
import { dirname, isAbsolute, join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import type { Check } from "../../schemas/contract.ts";
import type { Case, CheckResult } from "../../schemas/observation.ts";
import type { ReportRecipe } from "../../schemas/preset.ts";
import { keepContent, keepFile, logPath } from "../evidence/artifacts.ts";
import { holdoutStore, type Run } from "../evidence/run.ts";
import { sha256 } from "../evidence/signing.ts";
import { listIfPresent, makeFolder, readUntrusted, removeFolder, unless } from "../files.ts";
import { listTree } from "../git/trees.ts";
import type { Job } from "../job.ts";
import { confinementOf, expandHome, isWithin } from "../sandbox/confinement.ts";
import { allowedEnvironment } from "../sandbox/environment.ts";
import { sandboxKind, shareOf } from "../sandbox/kind.ts";
import type { Layer } from "../sandbox/request.ts";
import { runSandboxed } from "../sandbox/sandbox.ts";
import { exportCommit } from "../workspace/checkouts.ts";
import { objectsShare } from "../workspace/clone.ts";
import { readerOf } from "../workspace/manifests.ts";
import { expandCommand, isOneStep, withEveryStep } from "./commands.ts";
import { junitCases, lineCases, tapCases, withUniqueIds } from "./reports.ts";

export const HELD_OUT = "held-out";
/** A report, or the output that stands for one, is read up to this size. */
const MAX_REPORT_BYTES = 64 * 2 ** 20;

/** One execution of one check on one tree. */
export interface Sample {
  result: Omit<CheckResult, "code" | "oracle" | "reused">;
  cases: Case[] | null;
}

export interface Bench {
  commit: string;
  tree: string;
  dir: string;
  layers: Layer[];
  limitMs: number;
}

export function heldOutCheck({ contract: { holdout } }: Run): Check | null {
  return holdout && { name: HELD_OUT, run: holdout.run, report: "auto", timeoutMs: holdout.timeoutMs, network: [] };
}

/** Runs a check on a clean checkout, in a throwaway layer, and reads its report. */
export async function executeCheck(run: Run, job: Job, check: Check, bench: Bench): Promise<Sample> {
  const confinement = confinementOf(run);
  const heldOut = check.name === HELD_OUT;
  const scratch = makeFolder(join(run.work, ".checks", randomUUID()));
  const reports = shareOf(confinement, "reports", makeFolder(join(scratch, "reports")), "write");
  const { command, env, junit, patterns } = await reportPlan(run, check, reports.at);
  const keepIn = junit.length > 0 ? join(scratch, "tree") : undefined;
  const caches = buildCaches(run, check, bench, scratch);
  const log = logPath(run, `${job.name}.${check.name.replace(/\W+/g, "-").slice(0, 40)}-${randomUUID().slice(0, 8)}`);
  const output = { stdout: "", stderr: "" };
  try {
    const { ending, exitCode, activeMs } = await runSandboxed({
      confinement,
      job,
      // A tolerated case fails its step, and must not hide the steps after it.
      argv: ["/bin/sh", "-c", run.contract.tolerate.length > 0 ? withEveryStep(command) : command],
      tree: { dir: bench.dir, access: "throwaway", keepIn },
      layers: [...bench.layers, ...caches.layers, ...(heldOut ? [await heldOutLayer(run, bench.dir)] : [])],
      shares: [objectsShare(run), reports],
      env: { CI: "true", ...env },
      network: check.network.length > 0 ? check.network : undefined,
      log,
      timeoutMs: Math.min(check.timeoutMs, bench.limitMs),
      onOutput(lines, from) {
        if (check.report !== "none" && output[from].length < MAX_REPORT_BYTES) output[from] += lines;
        return undefined;
      },
    });
    const lent = [join(bench.dir, ".git", "index"), ...bench.layers.flatMap(({ sources }) => sources)];
    if (!lent.every((path) => existsSync(path))) throw new Error("A cache was deleted while a check was using it");
    if (ending === "exited") caches.keep();
    const locate = await locator(run, bench.dir);
    const text = (from: keyof typeof output): string => stripVTControlCharacters(output[from]).replaceAll("\r\n", "\n");
    const files = [
      ...listIfPresent(reports.path).map((name) => join(reports.path, name)),
      ...(keepIn ? await writtenReports(run, keepIn, bench.dir, junit) : []),
    ];
    const tap =
      check.report === "tap" ||
      (check.report === "auto" &&
        /^(not )?ok \d+\b/m.test(output.stdout) &&
        /^(1\.\.\d|TAP version)/m.test(output.stdout));
    const found = await Promise.all([
      ...files
        .sort()
        .map((file) =>
          junitCases(new TextDecoder().decode(readUntrusted(file, MAX_REPORT_BYTES) ?? undefined), locate),
        ),
      ...(tap ? [tapCases(text("stdout"), locate)] : []),
      ...patterns.map((pattern) => lineCases(`${text("stdout")}\n${text("stderr")}`, pattern)),
    ]);
    const cases = withUniqueIds(found.flat());
    const count = (status: Case["status"]): number => cases.filter((each) => each.status === status).length;
    const list = cases.length > 0 ? keepContent(run, "cases.json", JSON.stringify(cases)) : null;
    const red = exitCode !== 0 || (check.report !== "auto" && count("failed") > 0);
    return {
      cases: list && cases,
      result: {
        name: check.name,
        heldOut,
        tree: bench.tree,
        status: ending !== "exited" ? "timeout" : red ? "failed" : "passed",
        exitCode,
        activeMs,
        cases: list && { passed: count("passed"), failed: count("failed"), skipped: count("skipped"), list },
        log: await keepFile(run, log),
      },
    };
  } finally {
    if (unless("ENOTEMPTY", () => removeEmpty(reports.path, scratch)) === null) await removeFolder(scratch);
  }
}

function removeEmpty(...folders: string[]): void {
  for (const folder of folders) unless("ENOENT", () => rmdirSync(folder));
}

/** How to run the check so that it gives a report. It goes by the baseline's manifests, which no maker has touched. */
async function reportPlan(
  run: Run,
  check: Check,
  reports: string,
): Promise<{ command: string; env: Record<string, string>; junit: string[]; patterns: string[] }> {
  const { presets, repository } = run.contract;
  const declared = typeof check.report === "object" ? [check.report.junit] : [];
  if (check.report !== "auto") return { command: check.run, env: {}, junit: declared, patterns: [] };
  const read = readerOf(run, await listTree(run, repository.baseline));
  const { texts, separator } = await expandCommand(check.run, repository.subfolder, presets, read);
  const whole = texts.join("\n");
  const fits = ({ when, unless: not, append }: ReportRecipe): boolean =>
    new RegExp(when).test(whole) && !(not && new RegExp(not).test(whole)) && (!append || texts.every(isOneStep));
  const recipes = presets.flatMap((preset) => preset.reports).filter(fits);
  const given = allowedEnvironment(confinementOf(run));
  const filled = (text: string): string => text.replaceAll("{reports}", reports);
  const env = recipes.flatMap((recipe) => Object.entries(recipe.env));
  const append = recipes
    .map((recipe) => recipe.append)
    .join(" ")
    .trim();
  return {
    command: append ? `${check.run}${check.run.includes(" -- ") ? "" : separator} ${filled(append)}` : check.run,
    env: Object.fromEntries(env.map(([name, words]) => [name, `${given[name] ?? ""} ${filled(words)}`.trim()])),
    junit: recipes.flatMap((recipe) => recipe.junit ?? []),
    patterns: recipes.flatMap((recipe) => recipe.line ?? []),
  };
}

/** Only a report that this very execution wrote counts, never one that came with the tree. */
async function writtenReports(run: Run, written: string, checkout: string, globs: string[]): Promise<string[]> {
  const { glob } = await import("tinyglobby");
  const { subfolder } = run.contract.repository;
  const found = await glob(
    globs.map((each) => join(subfolder, each)),
    { cwd: written, dot: true, followSymbolicLinks: false },
  );
  const timeOf = (root: string, path: string): number | undefined =>
    lstatSync(join(root, path), { throwIfNoEntry: false })?.mtimeMs;
  const fresh = found
    .filter((path) => timeOf(written, path) !== timeOf(checkout, path))
    .map((path) => join(written, path));
  return fresh.filter((path) => isWithin(realpathSync(path), realpathSync(written)));
}

async function locator(run: Run, checkout: string): Promise<(name: string) => string | null> {
  const { baseline, subfolder } = run.contract.repository;
  const files = await listTree(run, baseline);
  const isFile = (path: string): boolean =>
    files.has(path) || (/^[\w@][\w./@-]{0,200}\.\w{1,5}$/.test(path) && existsSync(join(checkout, path)));
  return (name) => {
    if (!name.includes(".")) return null;
    const parts = name.replace(/^file:\/\//, "").split("/");
    const tails = parts[0] === "" ? parts.map((_, at) => parts.slice(at + 1).join("/")) : [join(subfolder, name), name];
    return tails.find(isFile) ?? null;
  };
}

/** The first execution on the baseline fills a check's build caches, and every later one starts from them. */
function buildCaches(run: Run, check: Check, bench: Bench, scratch: string): { layers: Layer[]; keep(): void } {
  const { presets, repository, sandbox } = run.contract;
  const kept = join(run.work, ".caches", sha256(check.name).slice(0, 16));
  const usable = sandboxKind(sandbox) === "bubblewrap";
  const paths = usable ? presets.flatMap((preset) => preset.buildCaches.map((path) => expandHome(path, run))) : [];
  const filling = paths.length > 0 && bench.commit === repository.baseline && !existsSync(kept);
  const layers = paths.flatMap((path, index) => {
    const at = isAbsolute(path) ? path : join(repository.subfolder, path);
    if (
      !isAbsolute(at) &&
      (lstatSync(join(bench.dir, at), { throwIfNoEntry: false }) || bench.layers.some((layer) => layer.path === at))
    )
      return [];
    const sources = [...(isAbsolute(at) ? [at] : []), join(kept, `${index}`)].filter((source) => existsSync(source));
    return { path: at, sources, keepIn: filling ? join(scratch, "caches", `${index}`) : undefined };
  });
  const keep = (): void => {
    if (!filling) return;
    makeFolder(dirname(kept));
    unless("ENOTEMPTY", () => renameSync(makeFolder(join(scratch, "caches")), kept));
  };
  return { layers, keep };
}

async function heldOutLayer(run: Run, checkout: string): Promise<Layer> {
  const { tree = "", into = "" } = run.contract.holdout ?? {};
  const files = await exportCommit(run, tree, holdoutStore(run.id));
  const beneath = join(realpathSync(checkout), into);
  const merges = existsSync(`${beneath}/.`) && realpathSync(beneath) === beneath;
  return { path: into, sources: merges ? [beneath, files] : [files] };
}
