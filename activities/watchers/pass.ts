import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import type { WorkItem } from "../../schemas/connector.ts";
import { TriageEnvelope } from "../../schemas/envelope.ts";
import { isEnding } from "../../workflows/kernel/run/state.ts";
import {
  afterPass,
  isStale,
  planPass,
  REPORTED_FAILURES,
  type SeenItem,
  type WatcherState,
} from "../../workflows/kernel/watch.ts";
import { askAgent } from "../agents/ask.ts";
import { fenced } from "../checks/excerpt.ts";
import { tellSinks } from "../connectors/announce.ts";
import { objectiveFor } from "../connectors/issue.ts";
import { readSource } from "../connectors/sources.ts";
import type { Engine } from "../engine.ts";
import { monthlySpend, recordSpend } from "../evidence/retention.ts";
import { type Run, runDir } from "../evidence/run.ts";
import { digestOf } from "../evidence/signing.ts";
import { releaseLock, takeLock } from "../host/locks.ts";
import { receiveContracts, receiveJournals } from "../hub/exchange.ts";
import { onCluster } from "../installation.ts";
import type { Job } from "../job.ts";
import { readSummary, type Summary } from "../report/summary.ts";
import { dollars, titleOf } from "../report/words.ts";
import { prepareRun, type RunRequest } from "../settings/prepare.ts";
import { withPassRun } from "./definition.ts";
import { readState, saveState, stateFolder, type Watcher } from "./store.ts";

export interface PassResult {
  started: string[];
  notes: string[];
  /** Why the source could not be read. */
  failed: string | null;
}

interface Pass extends PassResult {
  watcher: Watcher;
  engine: Engine;
  signal: AbortSignal;
}

/** Items that triage may look at in one pass. */
const MAX_TRIAGED = 20;

/** One look at a watcher's source. Passes never overlap, and no model is called while nothing is new. */
export async function runPass(watcher: Watcher, engine: Engine, signal: AbortSignal): Promise<PassResult> {
  const lock = join(stateFolder(watcher), "lock");
  for (let pauseMs = 20; !takeLock(lock); pauseMs = Math.min(pauseMs * 2, 5_000))
    await delay(pauseMs, undefined, { signal });
  const pass: Pass = { watcher, engine, signal, started: [], notes: [], failed: null };
  const at = Date.now();
  try {
    const outcome = await withPassRun(watcher, (run) => look(pass, run)).catch((error: Error) => {
      signal.throwIfAborted();
      pass.failed = error.message;
      return "failed" as const;
    });
    const state = afterPass(readState(watcher), outcome === "capped" ? "quiet" : outcome, at);
    saveState(watcher, state);
    const failing = state.failures >= REPORTED_FAILURES;
    const stale =
      isStale(state, watcher.limits) &&
      `Its source has shown nothing new since ${new Date(state.lastNewAt ?? 0).toISOString()}.`;
    const capped =
      outcome === "capped" &&
      `It starts no run, which could pass the monthly cap of ${dollars(watcher.limits.monthlyCapUsd)}.`;
    const trouble = failing ? `Its passes keep failing. ${pass.failed}` : capped || stale || null;
    if (trouble && !failing) pass.notes.push(trouble);
    // The words of a failure may differ each time, and it is still the same trouble.
    if (state.failures <= REPORTED_FAILURES) await reportTrouble(watcher, trouble);
    if (state.failures === REPORTED_FAILURES && watcher.repair) await repairProbe(pass);
    return pass;
  } finally {
    releaseLock(lock);
  }
}

/** Keeps the trouble for `watch list` and the board, and tells the sinks once. */
export async function reportTrouble(watcher: Watcher, trouble: string | null): Promise<void> {
  const state = readState(watcher);
  if (state.trouble === trouble) return;
  saveState(watcher, { ...state, trouble });
  if (trouble) await tell(watcher, trouble);
}

async function look(pass: Pass, run: Run): Promise<"new" | "quiet" | "capped"> {
  const { watcher, engine, signal } = pass;
  const job: Job = { owner: `${run.id}/run`, name: "run/pass", signal, progress: () => {} };
  const { items, flaws } = await readSource(watcher.source, run, job, watcher.env);
  pass.notes.push(...flaws);
  if (onCluster()) await Promise.all([receiveContracts(""), receiveJournals("")]);
  let state = readState(watcher);
  const open = new Map(
    Object.values(state.items)
      .flatMap(({ run: id }) => openRun(id))
      .map((summary) => [summary.id, summary]),
  );
  const digest = (item: WorkItem): string => digestOf([item.title, item.body]);
  const { stop, forget, fresh, room, capped } = planPass(
    state,
    { items: items.map((item) => ({ id: keyOf(item), digest: digest(item) })), complete: flaws.length === 0 },
    watcher.limits,
    {
      isOpen: (id) => open.has(id),
      spentUsd: monthlySpend(Date.now()),
      promisedUsd: [...open.values()].reduce(
        (sum, { budget, spent }) => sum + Math.max(0, budget.costUsd - spent.costUsd),
        0,
      ),
      runBudgetUsd: run.contract.budget.costUsd,
    },
  );
  const remember = (seen: WatcherState["items"]): void => {
    state = { ...state, items: seen };
    saveState(watcher, state);
  };
  for (const id of stop) await engine.signal(id, "stop");
  remember(Object.fromEntries(Object.entries(state.items).filter(([key]) => !forget.includes(key))));
  const due = new Set(fresh);
  for (const [index, item] of items.filter((each) => due.has(keyOf(each))).entries()) {
    if (pass.started.length >= room || (watcher.triage && index >= MAX_TRIAGED)) break;
    const { id, exists } = runIdFor(watcher, [item.id, digest(item)]);
    const { decision, note } = exists ? ({ decision: "take", note: "" } as const) : await triage(pass, run, job, item);
    const origin = { watcher: watcher.name, item: item.id, issue: "github" in watcher.source ? Number(item.id) : null };
    if (decision === "take")
      await start(pass, id, exists, { objective: objectiveFor(watcher.instructions, item), origin });
    if (decision === "escalate")
      await tell(watcher, `Triage escalated "${titleOf(item.title, 100)}". Its claim: ${note}`);
    if (decision !== "take") pass.notes.push(`Triage chose to ${decision} ${item.id}. Its claim: ${note}`);
    remember({
      ...state.items,
      [keyOf(item)]: {
        digest: digest(item),
        title: titleOf(item.title, 100),
        decision,
        run: decision === "take" ? id : null,
        note,
      },
    });
  }
  return capped ? "capped" : fresh.length > 0 ? "new" : "quiet";
}

async function triage(
  { watcher }: Pass,
  run: Run,
  job: Job,
  item: WorkItem,
): Promise<Pick<SeenItem, "decision" | "note">> {
  const { planner, repository, budget } = run.contract;
  if (!watcher.triage || !planner) return { decision: "take", note: "" };
  const view = { instructions: watcher.instructions, item: fenced(`${item.title}\n\n${item.body}`) };
  const question = {
    agent: planner,
    role: "triage",
    task: item.id,
    attempt: 1,
    commit: repository.baseline,
    schema: TriageEnvelope,
    limit: budget,
    view,
  } as const;
  const answer = await askAgent(run, job, { ...question, images: [] });
  recordSpend(Date.now(), answer.call.costUsd ?? 0);
  if ("value" in answer) return { decision: answer.value.decision, note: answer.value.reason.slice(0, 500) };
  if (["limited", "outage", "login"].includes(answer.call.ending))
    throw new Error(`Triage could not be asked: ${answer.invalid}`);
  return { decision: "escalate", note: `none, because ${answer.invalid}` };
}

/** A run's id follows from its item, so a crash or another machine cannot start it twice. A stopped one makes way. */
function runIdFor({ name, location }: Watcher, subject: string[]): { id: string; exists: boolean } {
  for (let generation = 0; ; generation++) {
    const id = digestOf([onCluster() ? location.name : location.key, name, subject, generation]).slice(0, 8);
    const exists = existsSync(runDir(id, "contract.json"));
    if (!exists || readSummary(id).state !== "stopped") return { id, exists };
  }
}

async function start(
  pass: Pass,
  id: string,
  exists: boolean,
  request: Pick<RunRequest, "objective" | "origin"> & Partial<RunRequest>,
): Promise<void> {
  const { location, settings, env } = pass.watcher;
  if (exists && openRun(id).length === 0) return;
  if (!exists) {
    rmSync(runDir(id), { recursive: true, force: true });
    await prepareRun({ id, location, kind: "loop", settings, env, dirty: "ignore", ...request });
  }
  await pass.engine.start(id);
  pass.started.push(id);
}

/** A normal gated run, with the probe as one more check. Its output is taken, so its script is not pinned. */
async function repairProbe(pass: Pass): Promise<void> {
  const { watcher, failed } = pass;
  const { source, settings, name, limits } = watcher;
  if (!("command" in source) || monthlySpend(Date.now()) + (settings.budget?.cost ?? 0) > limits.monthlyCapUsd) return;
  const { id, exists } = runIdFor(watcher, ["repair", `${readState(watcher).lastNewAt}`]);
  const objective = `Repair the probe of the watcher ${name}\n\n\`${source.command}\` must exit with 0 and print one JSON work item per line, with "id", "title" and "body". It fails like this:\n\n${fenced(failed ?? "")}`;
  const check = { name: "probe", run: `items=$(${source.command.trim()})`, network: settings.network };
  await start(pass, id, exists, {
    objective,
    origin: { watcher: name, item: "probe", issue: null },
    settings: { ...settings, checks: [...(settings.checks ?? []), check] },
  }).catch((error: Error) => pass.notes.push(`The repair could not start: ${error.message}`));
}

function tell({ name, settings, env, location }: Watcher, reason: string): Promise<unknown> {
  const notice = {
    key: digestOf([name, reason]),
    run: null,
    watcher: name,
    state: "waiting",
    title: `The watcher ${name}`,
    reason,
    branch: null,
    repository: location.name,
  };
  return tellSinks(settings.notify ?? [], notice, {
    env,
    cwd: location.path,
    signal: AbortSignal.timeout(120_000),
    run: null,
  });
}

function openRun(id: string | null): Summary[] {
  const summary = id && existsSync(runDir(id, "contract.json")) ? readSummary(id) : null;
  return summary && !isEnding(summary.state) ? [summary] : [];
}

function keyOf({ id }: WorkItem): string {
  return `item ${id}`;
}
