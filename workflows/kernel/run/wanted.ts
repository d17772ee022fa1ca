import type { RunEffect } from "../../../schemas/effect.ts";
import { exhausted } from "../spend.ts";
import { callAllowance, unreserved } from "./budget.ts";
import { refOf } from "./graph.ts";
import { planWanted } from "./planning.ts";
import { isHeld } from "./question.ts";
import { checksAtMerge } from "./queue.ts";
import { steersFor } from "./schedule.ts";
import { settlingEffects } from "./settle.ts";
import { findTask, isOpen, isWorking, type OpenRun, type RunKernelState, workingLanes } from "./state.ts";
import { allLanded, checksOfWhole } from "./whole.ts";

export function wanted(state: RunKernelState): RunEffect[] {
  if (!isOpen(state)) return [];
  if (state.settled) return settlingEffects(state, state.settled);
  return [...laneEffects(state), ...(isWorking(state) && !isHeld(state) ? ownEffects(state) : [])];
}

/** A lane stays wanted, and so owned, until it returns. */
function laneEffects(state: OpenRun): RunEffect[] {
  return workingLanes(state).flatMap(({ name: lane, order, halting, losses, steersSent }): RunEffect[] => [
    { kind: "run-lane", id: `${lane}/opening-${order.opening}-${losses}`, order, halt: halting },
    ...steersFor(state, lane)
      .filter(({ id }) => !steersSent.includes(id))
      .map((steer): RunEffect => ({ kind: "pass-steer", id: `${lane}/steer-${steer.id}`, lane, steer })),
  ]);
}

function ownEffects(state: OpenRun): RunEffect[] {
  const { timeMs } = unreserved(state);
  if (timeMs <= 0) return [];
  if (!state.baselineChecked && !state.brief.policy.planOnly) {
    const hopeless = state.tasks.length > 0 && state.tasks.every((task) => task.status === "abandoned");
    return hopeless ? [] : [{ kind: "check-baseline", id: "run/baseline" }];
  }
  return [...checkEffects(state, timeMs), ...callEffects(state)];
}

function checkEffects(state: OpenRun, limitMs: number): RunEffect[] {
  const { batch, head } = state;
  if (batch && !batch.receipt) {
    const tasks = batch.tasks.flatMap((id) => findTask(state, id) ?? []);
    const entries = tasks.flatMap(({ id, acceptance }) =>
      acceptance ? { task: id, commit: acceptance.candidate.commit } : [],
    );
    const approvedOracles = tasks.flatMap(({ acceptance }) => acceptance?.approvedOracle ?? []);
    const checks = checksAtMerge(state, tasks);
    return [
      { kind: "merge-batch", id: `run/merge-${state.batches}`, onto: head, entries, checks, approvedOracles, limitMs },
    ];
  }
  if (state.evidence || state.whole || !allLanded(state)) return [];
  const candidate = { base: state.brief.policy.baseline, commit: head };
  const { approvedOracles, landings } = state;
  const terms = { task: null, candidate, checks: checksOfWhole(state), approvedOracles, granted: [], limitMs };
  return [{ kind: "verify", id: `run/whole-${landings.length}`, ...terms }];
}

/** The planner, or the reviewer of the whole. They are never wanted at the same time. */
function callEffects(state: OpenRun): RunEffect[] {
  const { whole, calls, callsMade } = state;
  const planning = state.plan ? null : planWanted(state);
  const reviewing = whole && !whole.review && !state.evidence && state.brief.policy.reviewed && allLanded(state);
  const limit = callAllowance(state);
  if ((!planning && !reviewing) || exhausted(limit)) return [];
  if (calls.until !== null) return [{ kind: "wait", id: `run/wait-${callsMade}`, until: calls.until }];
  const { invalid } = calls;
  if (reviewing) {
    const { verification } = whole;
    return [
      { kind: "review", id: `run/review-${callsMade}`, task: null, verification, makers: state.makers, invalid, limit },
    ];
  }
  const old = planning?.replaces;
  const replaces = old ? { task: refOf(old), reason: old.reason ?? "" } : null;
  const taken = state.tasks.map(({ id }) => id);
  return [{ kind: "plan", id: `run/plan-${callsMade}`, replaces, base: state.head, taken, invalid, limit }];
}
