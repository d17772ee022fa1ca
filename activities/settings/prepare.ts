import { randomBytes } from "node:crypto";
import { readFileSync, rmSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import type { Contract } from "../../schemas/contract.ts";
import type { Settings, TaskSetting } from "../../schemas/settings.ts";
import { UserError } from "../../schemas/user-error.ts";
import { adapterOf, agentsOf } from "../agents/registry.ts";
import { resolveSinks, sinkVariables } from "../connectors/settings.ts";
import { keepContent } from "../evidence/artifacts.ts";
import { freezeRun, holdoutStore, type Run, runDir, storeDir } from "../evidence/run.ts";
import { gitScript } from "../git/git.ts";
import { inspectRepository, type Location, type Repository } from "../git/repository.ts";
import { createStore, includeUncommitted, initStore, requireFilters } from "../git/store.ts";
import { listTree } from "../git/trees.ts";
import { matcher } from "../globs.ts";
import { home, onCluster } from "../installation.ts";
import { presetsFor, proposeChecks } from "../presets/presets.ts";
import { slugOf, titleOf } from "../report/words.ts";
import { isWithin } from "../sandbox/confinement.ts";
import { allowedEnvironment, PROXY_VARIABLES, pickVariables } from "../sandbox/environment.ts";
import { requireSandbox } from "../sandbox/kind.ts";
import { readerOf } from "../workspace/manifests.ts";
import { requireAgents, rolesOf } from "./agents.ts";
import { settingsPath } from "./files.ts";
import { CHECK_TIMEOUT, checksAndTasks, deniedEdits, holdoutFolder, plainTerms } from "./terms.ts";
import { durationMs } from "./text.ts";
import { refuseUncommittedOracle } from "./uncommitted.ts";

export const MAX_OBJECTIVE_BYTES = 500_000;

export interface RunRequest extends Partial<Pick<Contract, "id" | "context" | "again" | "planOnly" | "origin">> {
  location: Location;
  kind: Contract["kind"];
  objective: string;
  /** A graph's tasks. With none, the planner is asked. */
  tasks?: TaskSetting[];
  settings: Settings;
  /** The shell that the run takes its variables from. */
  env: NodeJS.ProcessEnv;
  dirty?: "include" | "ignore";
  /** The loop or plan file, which need not be committed. */
  file?: string;
  say?(line: string): void;
}

/** Checks a request against the repository and this machine, and freezes it as a signed contract. No agent is called. */
export async function prepareRun(request: RunRequest): Promise<Run> {
  const { objective, settings } = request;
  if (objective.trim() === "")
    throw new UserError(
      "The objective is empty.",
      'Say what is to be done: loopforge run "Make the failing tests pass".',
    );
  if (request.kind === "loop" && Buffer.byteLength(objective) > MAX_OBJECTIVE_BYTES) {
    throw new UserError(
      `The objective is longer than the limit of ${MAX_OBJECTIVE_BYTES} bytes.`,
      "Put the details in a file of the repository, and name it in the objective.",
    );
  }
  const id = request.id ?? randomBytes(4).toString("hex");
  const [repository, sandbox] = await Promise.allSettled([
    inspectRepository(request.location),
    onCluster() ? null : requireSandbox(settings.sandbox ?? "auto", request.say),
  ]);
  if (repository.status === "rejected") throw repository.reason;
  try {
    const { contract, env } = await draftContract(id, request, repository.value);
    if (sandbox.status === "rejected") throw sandbox.reason;
    return freezeRun(contract, env);
  } catch (error) {
    rmSync(runDir(id), { recursive: true, force: true });
    throw error;
  }
}

async function draftContract(
  id: string,
  request: RunRequest,
  repository: Repository,
): Promise<{ contract: Contract; env: Record<string, string> }> {
  const { kind, objective, settings } = request;
  const { path: root, head, subfolder } = repository;
  const shell = request.env as Record<string, string>;
  const terms = { ...rolesOf(settings, kind, shell), ...plainTerms(settings, root, shell) };
  if (kind === "graph" && !request.tasks && !terms.planner) {
    throw new UserError(
      "A bare objective needs a planner, and a command agent has none by default.",
      "Set `planner` in loopforge.yaml, or give the tasks with -f plan.yaml.",
    );
  }
  const held = holdoutFolder(settings, root, shell);
  const isHeld = (path: string): boolean => held !== null && isWithin(join(root, path), held);
  if ([...repository.files.keys()].some(isHeld)) {
    throw new UserError(
      "The held-out checks are committed to this repository, where the maker could read them.",
      "Move them outside it, and point `holdout.from` there.",
    );
  }
  const included = request.dirty === "include";
  const presets = presetsFor(
    [...repository.files.keys(), ...(included ? repository.uncommitted : [])],
    settings.presets,
  );
  const litter = presets.flatMap((preset) => preset.litter);
  const isLitter = matcher([
    ...litter.map((pattern) => (pattern.startsWith("/") ? pattern : `**/${pattern}`)),
    ...(terms.borrow ?? []),
  ]);
  const isPrivate = (path: string): boolean => isHeld(path) || isWithin(join(root, path), home());
  const uncommitted = repository.uncommitted.filter(
    (path) => !isPrivate(path) && (repository.files.has(path) || !isLitter(path)),
  );

  const place = { store: storeDir(id) };
  await requireFilters(repository);
  await createStore(
    place.store,
    repository,
    [...litter, ...(terms.borrow ?? []).map((glob) => `/${glob}`)],
    held === null,
  );
  const baseline =
    included && uncommitted.length > 0
      ? await includeUncommitted(place, repository, repository.uncommitted.filter(isPrivate))
      : head;
  const files = baseline === head ? repository.files : await listTree(place, baseline);
  const read = readerOf(place, files);
  const proposed = settings.checks ?? (await proposeChecks(presets, subfolder, read));
  const { checks, tasks } = checksAndTasks(
    proposed,
    kind === "loop" ? [{ id: "main", objective }] : (request.tasks ?? []),
  );
  const own = [settingsPath(root), request.file].flatMap((path) => (path ? relative(root, resolve(path)) : []));
  const leftOut = included ? [] : uncommitted.filter((path) => !own.includes(path));
  if (!request.dirty)
    await refuseUncommittedOracle(
      repository,
      leftOut,
      { presets, objective, ...terms },
      [...checks, ...tasks.flatMap((task) => task.checks)],
      read,
    );

  const contract: Contract = {
    ...terms,
    version: 1,
    id,
    createdAt: Date.now(),
    kind,
    objective,
    context: request.context ?? "",
    repository: {
      name: repository.name,
      key: repository.key,
      path: root,
      subfolder,
      branch: repository.branch,
      head,
      baseline,
      leftOut: leftOut.slice(0, 100),
      author: repository.author,
    },
    branch: `loopforge/${slugOf(titleOf(objective, 200), 40) || "run"}-${id}`,
    checks,
    tasks,
    holdout: settings.holdout && held ? await frozenHoldout(id, head, held, settings.holdout) : null,
    scope: [...(settings.scope?.length ? settings.scope : ["**"]), ...(await deniedEdits(read))],
    presets,
    planOnly: request.planOnly ?? false,
    again: request.again ?? false,
    frozen: frozenReferences(id, root, settings),
    sinks: resolveSinks(settings.notify ?? [], repository, shell),
    origin: request.origin ?? null,
  };
  if (!onCluster()) requireAgents(contract, files, shell);
  const adapters = agentsOf(contract).flatMap((agent) => adapterOf(agent) ?? []);
  const names = [
    ...PROXY_VARIABLES,
    ...adapters.flatMap((each) => [...each.variables(shell), ...each.keys(shell)]),
    ...contract.sinks.flatMap(sinkVariables),
  ];
  return {
    contract,
    env: { ...pickVariables(shell, names), ...allowedEnvironment({ env: shell, envNames: contract.env, presets }) },
  };
}

async function frozenHoldout(
  id: string,
  like: string,
  from: string,
  { into, run, timeout }: NonNullable<Settings["holdout"]>,
): Promise<Contract["holdout"]> {
  const place = holdoutStore(id);
  initStore(place.store, like);
  const tree = (await gitScript(place, "git add -A -f; git write-tree", [], { workTree: from })).toString().trim();
  return { from, tree, into: join(into).replace(/\/$/, ""), run, timeoutMs: durationMs(timeout ?? CHECK_TIMEOUT) };
}

function frozenReferences(id: string, root: string, { visual }: Settings): Contract["frozen"] {
  const entries = (visual?.states ?? []).flatMap(({ name, reference }) => {
    if (!reference) return [];
    try {
      return [
        [name, keepContent({ dir: runDir(id) }, `${name}.reference.png`, readFileSync(resolve(root, reference)))],
      ];
    } catch (error) {
      throw new UserError(
        `The reference image of the state ${name} cannot be read: ${(error as Error).message}`,
        "Correct its path. It counts from the repository's root.",
      );
    }
  });
  return Object.fromEntries(entries);
}
