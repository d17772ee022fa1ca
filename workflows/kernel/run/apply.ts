import type { Brief } from "../../../schemas/decision.ts";
import type { RunEvent } from "../../../schemas/event.ts";
import type { Fault, TaskOutline } from "../../../schemas/observation.ts";
import { NO_CALLS, retried } from "../calls.ts";
import { KERNEL } from "../machine.ts";
import { plus, spendOf } from "../spend.ts";
import { candidatePicked } from "./candidates.ts";
import { controlAccepted, halting, unsettled } from "./control.ts";
import { tasksAdded } from "./graph.ts";
import { batchSplit, leftQueue, repairOrdered, tasksLanded } from "./queue.ts";
import { laneLost, laneOrdered, laneReturned } from "./schedule.ts";
import { settlingEffects } from "./settle.ts";
import { isOpen, type OpenRun, type RunKernelState, withLane, withTask } from "./state.ts";
import { firstRepair } from "./whole.ts";

export function apply(before: RunKernelState, event: RunEvent, at: number): RunKernelState {
  const state = { ...before, now: Math.max(before.now, at) };
  if (!isOpen(state)) return event.type === "run-opened" ? opened(state, event.brief) : state;
  if (!("receipt" in event)) return applyPlain(state, event);
  const { id, binding } = event.receipt;
  const current = binding.contract === state.brief.policy.contract && !state.lastReceipts.includes(id);
  const next = current ? applyReceipt(state, event) : null;
  return next ? { ...next, lastReceipts: [...state.lastReceipts.slice(-7), id] } : state;
}

function opened(state: RunKernelState, brief: Brief): OpenRun {
  const { budget, baseline } = brief.policy;
  return tasksAdded({ ...state, brief, budget, head: baseline }, brief.tasks, null);
}

/** Null for a receipt that speaks of something other than what is awaited. */
function applyReceipt(state: OpenRun, event: Extract<RunEvent, { receipt: unknown }>): OpenRun | null {
  const { batch, whole, settled } = state;
  const took = (timeMs: number): OpenRun => ({ ...state, spent: plus(state.spent, { timeMs }) });
  switch (event.type) {
    case "baseline-checked": {
      const { fault, activeMs } = event.receipt;
      if (state.baselineChecked) return null;
      return { ...took(activeMs), baselineChecked: true, verdict: fault ? unusable(fault) : state.verdict };
    }
    case "plan-proposed": {
      const spent = plus(state.spent, spendOf(event.receipt.call));
      return state.plan ? null : { ...state, spent, plan: event.receipt, callsMade: state.callsMade + 1 };
    }
    case "batch-merged": {
      const { onto, merged, conflicts, verification } = event.receipt;
      const tasks = [...merged, ...conflicts].map(({ task }) => task);
      const asked = batch?.tasks.length === tasks.length && tasks.every((task) => batch.tasks.includes(task));
      const bound = (verification?.binding.tree ?? null) === (merged.at(-1)?.tree ?? null);
      if (!batch || batch.receipt || onto !== state.head || !asked || !bound) return null;
      return { ...took(verification?.activeMs ?? 0), batch: { ...batch, receipt: event.receipt } };
    }
    case "whole-verified": {
      const verification = event.receipt;
      if (whole || verification.candidate.commit !== state.head) return null;
      const fresh = { verification, review: null, approved: false, sentBack: null };
      return { ...took(verification.activeMs), whole: fresh, calls: NO_CALLS };
    }
    case "whole-reviewed": {
      const review = event.receipt;
      if (!whole || whole.review || review.binding.tree !== whole.verification.candidate.tree) return null;
      const spent = plus(state.spent, spendOf(review.call));
      return { ...state, spent, whole: { ...whole, review }, callsMade: state.callsMade + 1 };
    }
    case "branch-delivered": {
      const { branch, commit, tasks } = event.receipt;
      return tasks > (state.delivered?.tasks ?? 0) ? { ...state, delivered: { branch, commit, tasks } } : null;
    }
    case "state-announced":
      return settled && { ...state, announced: true };
    case "quiesced":
      return awaitsQuiescence(state)
        ? { ...state, quiescent: true, left: [...state.left, ...event.receipt.left] }
        : null;
  }
}

function applyPlain(state: OpenRun, event: Exclude<RunEvent, { receipt: unknown }>): OpenRun {
  switch (event.type) {
    case "run-opened":
      return state;
    case "control-received": {
      const { control } = event;
      const known = state.usedControls.includes(control.id) || state.controls.some(({ id }) => id === control.id);
      return known ? state : { ...state, controls: [...state.controls, control] };
    }
    case "control-accepted":
      return controlAccepted(controlUsed(state, event.control.id), event.control);
    case "control-refused":
      return controlUsed(state, event.id);
    case "lane-ordered":
      return laneOrdered(state, event.order);
    case "lane-returned":
      return laneReturned(state, event.closing);
    case "lane-lost":
      return laneLost(state, event.lane, event.message);
    case "steer-passed":
      return withLane(state, event.lane, ({ steersSent }) => ({ steersSent: [...steersSent, event.id] }));
    case "wait-ended":
      return { ...state, calls: { ...state.calls, until: null } };
    case "effect-failed":
      return effectFailed(state, event);
    case "call-retried": {
      const whole = state.whole && { ...state.whole, review: null };
      return { ...state, calls: retried(state.calls, event), plan: null, whole };
    }
    case "tasks-added":
      return added(state, event.tasks, event.replaces);
    case "candidate-picked":
      return candidatePicked(state, event.task, event.lane);
    case "task-abandoned": {
      const { task, reason, retired } = event;
      const run = state.plan?.replaces === task ? { ...state, plan: null, calls: NO_CALLS } : state;
      return withTask(leftQueue(run, task), task, () => ({ status: "abandoned", reason, retired }));
    }
    case "batch-formed":
      return { ...state, batches: state.batches + 1, batch: { tasks: event.tasks, receipt: null } };
    case "batch-split":
      return batchSplit(state);
    case "tasks-landed":
      return tasksLanded(state, event.landings);
    case "repair-ordered":
      return repairOrdered(state, event.task, event.refusal);
    case "whole-accepted":
      return { ...state, evidence: event.evidence };
    case "question-raised":
      return { ...unsettled(state), question: event.question, questions: state.questions + 1, failure: null };
    case "run-settled": {
      const settled = { state: event.state, reason: event.reason, fault: event.fault };
      const { left } = state;
      return { ...unsettled(state), left, settled, settlements: state.settlements + 1 };
    }
    case "state-published":
      return { ...state, published: event.state, shown: event.state !== "running" };
  }
}

function effectFailed(
  state: OpenRun,
  { effect, message, fault }: Extract<RunEvent, { type: "effect-failed" }>,
): OpenRun {
  if (effect.startsWith("run/quiesce")) {
    return awaitsQuiescence(state)
      ? { ...state, quiescent: true, left: [...state.left, `its cleanup failed: ${message}`] }
      : state;
  }
  if (effect.startsWith("run/announce")) return { ...state, announced: state.settled !== null };
  if (effect === KERNEL) {
    const verdict = { state: "abandoned", reason: `LoopForge has a bug: ${message}`, fault: null } as const;
    return halting({ ...state, verdict });
  }
  if (state.baselineChecked || !fault) return { ...state, failure: { effect, message, fault } };
  return { ...state, verdict: unusable(fault) };
}

/** A cleanup cannot be cancelled, so one for an earlier settlement may end while this one has yet to deliver. */
function awaitsQuiescence(state: OpenRun): boolean {
  return state.settled !== null && settlingEffects(state, state.settled)[0]?.kind === "quiesce";
}

function added(state: OpenRun, tasks: TaskOutline[], replaces: string | null): OpenRun {
  const run = { ...tasksAdded(state, tasks, replaces), plan: null, calls: NO_CALLS, whole: null };
  const finishing = tasks[0]?.id === state.brief.finish.id;
  return finishing ? withTask(run, state.brief.finish.id, () => ({ repair: firstRepair(state) })) : run;
}

function controlUsed(state: OpenRun, id: string): OpenRun {
  const controls = state.controls.filter((control) => control.id !== id);
  return { ...state, controls, usedControls: [...state.usedControls, id] };
}

function unusable(fault: Fault): OpenRun["verdict"] {
  return { state: "abandoned", reason: fault.cause, fault };
}
