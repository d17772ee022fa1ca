import { randomUUID } from "node:crypto";
import { existsSync, lstatSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Artifact } from "../../schemas/primitives.ts";
import { scriptsOf } from "../checks/commands.ts";
import { keepFile, logPath } from "../evidence/artifacts.ts";
import type { Run } from "../evidence/run.ts";
import { digestOf } from "../evidence/signing.ts";
import { listIfPresent, makeFolder, readJsonIfPresent, removeFolder, unless } from "../files.ts";
import { compare, type Entry, listTree, readText } from "../git/trees.ts";
import { matcher } from "../globs.ts";
import { home } from "../installation.ts";
import type { Job } from "../job.ts";
import { perObject, turns } from "../memo.ts";
import { confinementOf, expandHome } from "../sandbox/confinement.ts";
import { registriesOf } from "../sandbox/environment.ts";
import { sandboxKind } from "../sandbox/kind.ts";
import type { Layer } from "../sandbox/request.ts";
import { runSandboxed } from "../sandbox/sandbox.ts";
import { borrowedLayers, submoduleLayers } from "./borrow.ts";
import { withCheckout } from "./checkouts.ts";
import { objectsShare } from "./clone.ts";
import { choose, parseManifest, splitKey, valueAt } from "./manifests.ts";

const SETUP_LIMIT_MS = 30 * 60_000;
const inTurn = turns();

export class SetupFailed extends Error {
  readonly command: string;
  readonly log: Artifact;

  constructor(command: string, log: Artifact, refusedHosts: string[]) {
    const refused = refusedHosts.length > 0 ? ` It was refused access to ${refusedHosts.join(", ")}.` : "";
    super(`The set-up command \`${command}\` failed.${refused}`);
    this.command = command;
    this.log = log;
  }
}

/** What a tree needs besides its own files: borrowed paths, submodules, package caches and what set-up installed. */
export async function dependenciesOf(run: Run, job: Job, commit: string, granted: string[] = []): Promise<Layer[]> {
  const [given, start] = await Promise.all([givenLayers(run), baselineInputs(run)]);
  const { setup, presets, repository } = run.contract;
  const { changes } = await compare(run, repository.baseline, commit);
  const changed = new Map(changes.map(({ path, after }) => [path, after ?? undefined]));
  const files = { get: (path: string) => (changed.has(path) ? changed.get(path) : start.files.get(path)) };
  const relevant = changes.filter(({ path }) => start.isInput(path));
  const paths = [...new Set([...start.paths, ...relevant.map(({ path }) => path)])];
  const inputs = relevant.length > 0 ? await inputsDigest(run, paths, files.get) : start.digest;

  const commands: string[] = [];
  const supplied = (borrow: string[]): boolean =>
    inputs === start.digest && given.some(({ path }) => matcher(borrow)(path));
  if (setup && !supplied(presets.flatMap(({ borrow }) => borrow))) commands.push(setup);
  for (const preset of setup === null ? presets.filter(({ borrow }) => !supplied(borrow)) : []) {
    for (const folder of new Set(["", repository.subfolder])) {
      const command = await choose(preset.setup, folder, (path) => readText(run, files.get(path)));
      if (command)
        commands.push(
          folder === repository.subfolder ? command : `(cd "$(git rev-parse --show-toplevel)" && ${command})`,
        );
      if (command) break;
    }
  }
  if (commands.length === 0) return given;
  const command = commands.join(" && ");
  const { path, subfolder } = repository;
  const key = digestOf([
    command,
    inputs,
    path,
    subfolder,
    given.map((layer) => layer.path),
    run.env.PATH ?? "",
    run.contract.sandbox,
  ]);
  // What a candidate's own manifests installed is never trusted by another run.
  const folder =
    inputs === start.digest && setup === null
      ? home("cache", repository.key, "setup", key)
      : join(run.work, ".setup", key);
  const made = await inTurn(folder, async () => {
    if (!existsSync(join(folder, "layers.json"))) await install(run, job, { command, commit, given, granted, folder });
    return readJsonIfPresent<{ path: string; source: string }[]>(join(folder, "layers.json")) ?? [];
  });
  const below = (at: string): string[] => given.find((layer) => layer.path === at)?.sources ?? [];
  const installed = made.map(({ path: at, source }) => ({ path: at, sources: [...below(at), join(folder, source)] }));
  return [...given.filter((layer) => !made.some((entry) => entry.path === layer.path)), ...installed];
}

const givenLayers = perObject(async (run: Run): Promise<Layer[]> => {
  const caches = run.contract.presets.flatMap(({ packageCaches }) =>
    packageCaches.map((path) => expandHome(path, run)),
  );
  const shown = caches.map((path) => ({ path, sources: existsSync(path) ? [path] : [] }));
  return [...(await borrowedLayers(run)), ...(await submoduleLayers(run)), ...shown];
});

const baselineInputs = perObject(async (run: Run) => {
  const { presets, setup, repository } = run.contract;
  const files = await listTree(run, repository.baseline);
  const scripts = setup ? scriptsOf(setup, repository.subfolder, presets).map(({ path }) => path) : [];
  const isInput = matcher([
    ...presets.flatMap(({ dependencyFiles }) => dependencyFiles.map((each) => splitKey(each).file)),
    ...scripts,
  ]);
  const paths = [...files.keys()].filter(isInput);
  return { files, paths, isInput, digest: await inputsDigest(run, paths, (path) => files.get(path)) };
});

async function inputsDigest(run: Run, paths: string[], entryAt: (path: string) => Entry | undefined): Promise<string> {
  const keyed = run.contract.presets
    .flatMap(({ dependencyFiles }) => dependencyFiles.map(splitKey))
    .filter(({ key }) => key);
  const tests = keyed.map(({ file, key }) => ({ matches: matcher([file]), key: key ?? "" }));
  const parts: Record<string, unknown> = {};
  for (const path of paths) {
    const keys = tests.filter(({ matches }) => matches(path));
    const document = keys.length > 0 ? await parseManifest(path, await readText(run, entryAt(path))) : null;
    const values = keys.map(({ key }) => JSON.stringify(valueAt(document, key) ?? null));
    parts[path] = document ? values : entryAt(path)?.id;
  }
  return digestOf(parts);
}

interface Installation {
  command: string;
  commit: string;
  given: Layer[];
  granted: string[];
  folder: string;
}

/** Runs set-up on a throwaway checkout, and keeps what it added. Its changes to tracked files are dropped. */
async function install(run: Run, job: Job, { command, commit, given, granted, folder }: Installation): Promise<void> {
  const confinement = confinementOf(run);
  const draft = makeFolder(`${folder}.${randomUUID()}`);
  const mounted = sandboxKind(confinement.mode) === "bubblewrap";
  const keeps = (layer: Layer): boolean => mounted && layer.sources.every((source) => lstatSync(source).isDirectory());
  const layers = given.map((layer, index) => (keeps(layer) ? { ...layer, keepIn: join(draft, `${index}`) } : layer));
  const log = logPath(run, `${job.name}.setup-${randomUUID().slice(0, 8)}`);
  job.progress(`set-up: ${command}`);
  try {
    await withCheckout(run, commit, async (dir) => {
      const { exitCode, refusedHosts } = await runSandboxed({
        confinement,
        job,
        argv: ["/bin/sh", "-c", command],
        tree: { dir, access: "throwaway", keepIn: join(draft, "tree") },
        layers,
        shares: [objectsShare(run)],
        network: [...registriesOf(confinement).hosts, ...run.contract.network, ...granted],
        log,
        timeoutMs: SETUP_LIMIT_MS,
      });
      if (exitCode !== 0) throw new SetupFailed(command, await keepFile(run, log), refusedHosts);
      const added = additions(join(draft, "tree"), dir, "").filter(
        (path) => !mounted || !given.some((layer) => layer.path === path),
      );
      const kept = layers.flatMap(({ path, keepIn }, index) =>
        keepIn && listIfPresent(keepIn).length > 0 ? { path, source: `${index}` } : [],
      );
      writeFileSync(
        join(draft, "layers.json"),
        JSON.stringify([...kept, ...added.map((path) => ({ path, source: join("tree", path) }))]),
      );
    });
    makeFolder(dirname(folder));
    unless("ENOTEMPTY", () => renameSync(draft, folder));
  } finally {
    await removeFolder(draft);
  }
}

/** The topmost files and folders under `written` that the checkout lacks. */
function additions(written: string, checkout: string, folder: string): string[] {
  return listIfPresent(join(written, folder)).flatMap((name) => {
    const path = join(folder, name);
    const [stats, tracked] = [written, checkout].map((root) => lstatSync(join(root, path), { throwIfNoEntry: false }));
    if (path === ".git" || !(stats?.isDirectory() || stats?.isFile())) return [];
    if (!tracked) return path;
    return stats.isDirectory() && tracked.isDirectory() ? additions(written, checkout, path) : [];
  });
}
