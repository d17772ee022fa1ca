import type { Landing, Refusal } from "../../../schemas/decision.ts";
import type { RunEvent } from "../../../schemas/event.ts";
import type { CheckSelection } from "../../../schemas/observation.ts";
import type { MergeReceipt } from "../../../schemas/receipt.ts";
import { refusalFrom, refusalOf } from "../convergence.ts";
import { withLineage } from "../lane/apply.ts";
import { isWholeRun, refOf } from "./graph.ts";
import { findTask, type OpenRun, type TaskNode, withTask } from "./state.ts";

// The merge queue: only a tree that was verified as merged becomes the new head.

export const MAX_REPAIRS = 3;
const MAX_BATCH = 32;
/** A merge reruns the own checks of this many landed tasks. The check of the whole reruns them all. */
const RECENT_LANDINGS = 16;

export function nextInQueue(state: OpenRun): RunEvent | null {
  if (state.batch) return state.batch.receipt && afterMerge(state, state.batch.receipt);
  const ready = state.tasks.filter((task) => task.status === "ready");
  const [first] = ready;
  if (!first?.acceptance) return null;
  if (isWholeRun(state, first)) {
    return { type: "tasks-landed", landings: [landingOf(first, first.acceptance.candidate, [])] };
  }
  const { suspects } = state;
  const half = suspects.slice(0, Math.ceil(suspects.length / 2));
  return { type: "batch-formed", tasks: half.length > 0 ? half : ready.slice(0, MAX_BATCH).map(({ id }) => id) };
}

/** The run's checks must hold, and the own checks of these tasks and of those that landed lately must pass. */
export function checksAtMerge(state: OpenRun, tasks: TaskNode[]): CheckSelection {
  const bases = new Set(tasks.map((task) => task.acceptance?.candidate.base));
  const oldestBase = bases.has(state.brief.policy.baseline) ? 0 : state.landings.findIndex((l) => bases.has(l.commit));
  const recent = Math.max(0, state.landings.length - RECENT_LANDINGS);
  const unseen = state.landings.slice(oldestBase < 0 ? recent : Math.min(oldestBase, recent));
  const landed = new Set(unseen.map(({ task }) => task.id));
  const concerned = state.tasks.filter((task) => task.hasChecks && (landed.has(task.id) || tasks.includes(task)));
  return { run: "hold", tasks: concerned.map(refOf) };
}

export function tasksLanded(before: OpenRun, landings: Landing[]): OpenRun {
  const state = landings.reduce(taskLanded, before);
  const old = state.batch;
  // Candidates that conflicted stay in the batch until each has been sent back.
  const batch = old?.receipt?.conflicts.length ? { ...old, receipt: { ...old.receipt, merged: [] } } : null;
  return { ...state, batch, landings: [...state.landings, ...landings], whole: null };
}

export function batchSplit(state: OpenRun): OpenRun {
  return { ...state, batch: null, suspects: state.batch?.receipt?.merged.map(({ task }) => task) ?? [] };
}

export function repairOrdered(state: OpenRun, id: string, repair: Refusal): OpenRun {
  const sentBack = withTask(state, id, ({ repairs }) => ({ status: "open", repair, repairs: repairs + 1 }));
  return { ...leftQueue(sentBack, id), whole: null };
}

/** Takes a task out of the batch. Once the culprit is known, the other suspects are cleared. */
export function leftQueue(state: OpenRun, id: string): OpenRun {
  const { batch } = state;
  if (!batch?.receipt || !batch.tasks.includes(id)) return state;
  const conflicts = batch.receipt.conflicts.filter(({ task }) => task !== id);
  const more = conflicts.length > 0 && batch.receipt.merged.length === 0;
  return { ...state, suspects: [], batch: more ? { ...batch, receipt: { ...batch.receipt, conflicts } } : null };
}

function afterMerge(state: OpenRun, receipt: MergeReceipt): RunEvent | null {
  const { merged, conflicts, verification } = receipt;
  const [conflict] = conflicts;
  const [first] = merged;
  if (!first || !verification) {
    if (!conflict) return { type: "batch-split" };
    const summary = `It conflicts with what has landed since it began, in ${conflict.files.slice(0, 10).join(", ")}.`;
    return sendBack(state, conflict.task, refusalFrom(summary));
  }
  if (verification.problems.length === 0) {
    const landings = merged.flatMap((entry) => {
      const task = findTask(state, entry.task);
      return task ? landingOf(task, entry, [receipt.id]) : [];
    });
    return { type: "tasks-landed", landings };
  }
  if (merged.length > 1) return { type: "batch-split" };
  const refusal = refusalOf(verification);
  return sendBack(state, first.task, {
    ...refusal,
    summary: `Merged with what has landed, it fails. ${refusal.summary}`,
  });
}

function sendBack(state: OpenRun, task: string, refusal: Refusal): RunEvent {
  if ((findTask(state, task)?.repairs ?? 0) < MAX_REPAIRS) return { type: "repair-ordered", task, refusal };
  const reason = `It could not be merged after ${MAX_REPAIRS} repairs. ${refusal.summary}`;
  return { type: "task-abandoned", task, reason, retired: false };
}

function landingOf(task: TaskNode, { commit, tree }: { commit: string; tree: string }, more: string[]): Landing {
  return { task: refOf(task), commit, tree, receipts: [...(task.acceptance?.receipts ?? []), ...more] };
}

function taskLanded(state: OpenRun, landing: Landing): OpenRun {
  const task = findTask(state, landing.task.id);
  if (!task?.acceptance) return state;
  const { makers, approvedOracle } = task.acceptance;
  return {
    ...withTask(state, task.id, () => ({ status: "landed", acceptance: null })),
    head: landing.commit,
    makers: makers.reduce(withLineage, state.makers),
    approvedOracles: approvedOracle ? [...state.approvedOracles, approvedOracle] : state.approvedOracles,
    suspects: state.suspects.filter((id) => id !== task.id),
    // The failures on the way to a landing are no reason to refuse the same work another time.
    ledger: task.strategy in state.ledger ? { ...state.ledger, [task.strategy]: {} } : state.ledger,
  };
}
