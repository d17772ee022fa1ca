import type { Closing, Order } from "../../../schemas/decision.ts";
import type { RunEvent } from "../../../schemas/event.ts";
import type { CheckSelection } from "../../../schemas/observation.ts";
import { plus } from "../spend.ts";
import { allowanceFor } from "./budget.ts";
import { attemptsAllowed, isWholeRun, refOf } from "./graph.ts";
import { scopesOverlap } from "./overlap.ts";
import { checksAtMerge } from "./queue.ts";
import {
  findLane,
  findTask,
  type LaneNode,
  type OpenRun,
  type TaskNode,
  taskOfLane,
  withLane,
  withTask,
} from "./state.ts";
import { checksOfWhole } from "./whole.ts";

const MAX_LOSSES = 3;

/** Orders the next lane that can start: longest path first, with no barrier between tasks. */
export function nextOrder(state: OpenRun): RunEvent | null {
  const landed = new Set(state.landings.map(({ task }) => task.id));
  const open = state.tasks.filter((task) => task.status === "open");
  const working = open.filter((task) => task.lanes.some((lane) => lane.order));
  const slots = state.brief.policy.parallel - working.length;
  const begun = state.tasks.filter((task) => task.status === "ready" || (task.status === "open" && hasBegun(task)));
  const startable = (slots > 0 ? open : working).filter(
    (task) =>
      task.lanes.some((lane) => canOpen(state, task, lane)) &&
      task.needs.every((id) => landed.has(id)) &&
      !mustWait(task, begun),
  );
  const task = startable.reduce<TaskNode | null>((best, next) => (best && best.rank >= next.rank ? best : next), null);
  const lane = task?.lanes.find((candidate) => canOpen(state, task, candidate));
  if (!task || !lane) return null;
  const newcomers = Math.min(slots, open.length - working.length) * state.brief.policy.candidates;
  const siblings = working.includes(task) ? task.lanes.filter((other) => canOpen(state, task, other)).length : 0;
  const allowance = allowanceFor(state, Math.max(1, newcomers + siblings));
  return allowance && { type: "lane-ordered", order: { ...orderFor(state, task, lane), allowance } };
}

export function laneOrdered(state: OpenRun, order: Order): OpenRun {
  const ordered = withLane(state, order.lane, () => ({
    order,
    opening: order.opening,
    base: order.base,
    clockMs: state.spent.timeMs,
    outcome: null,
    answer: null,
    steersSent: order.steers.map(({ id }) => id),
  }));
  return withTask(ordered, order.task.id, () => ({ repair: null }));
}

export function laneReturned(state: OpenRun, closing: Closing): OpenRun {
  const lane = findLane(state, closing.lane);
  const task = findTask(state, taskOfLane(closing.lane));
  if (!task || lane?.order?.opening !== closing.opening) return state;
  const { spent, attempts, appearances } = closing;
  const endedOutside =
    closing.outcome.kind === "yielded" && closing.outcome.halted && (!lane.halting || lane.losses > 0);
  const outcome = endedOutside ? ENDED_OUTSIDE : closing.outcome;
  const timeMs = Math.max(state.spent.timeMs, lane.clockMs + spent.timeMs);
  return {
    ...withLane(state, lane.name, () => ({ order: null, halting: false, losses: 0, attempts, outcome })),
    spent: { ...plus(state.spent, spent), timeMs },
    ledger: task.winner ? state.ledger : { ...state.ledger, [task.strategy]: appearances },
    left: [...state.left, ...closing.left.map((what) => `${lane.name}: ${what}`)],
  };
}

/** A lane whose workflow was terminated is started once more, only to clean up. */
export function laneLost(state: OpenRun, name: string, message: string): OpenRun {
  const lane = findLane(state, name);
  if (!lane?.order) return state;
  if (lane.losses < MAX_LOSSES) return withLane(state, name, () => ({ halting: true, losses: lane.losses + 1 }));
  return {
    ...withLane(state, name, () => ({ order: null, halting: false, losses: 0, outcome: ENDED_OUTSIDE })),
    left: [...state.left, `${name}: its cleanup is unproven (${message})`],
  };
}

export function steersFor(state: OpenRun, lane: string): Order["steers"] {
  const targets = [null, lane, taskOfLane(lane)];
  return state.steers.filter(({ target }) => targets.includes(target)).map(({ steer }) => steer);
}

export function canOpen(state: OpenRun, task: TaskNode, lane: LaneNode): boolean {
  if (lane.order || (task.winner !== null && task.winner !== lane.name)) return false;
  const { outcome } = lane;
  if (!outcome || outcome.kind === "yielded" || task.repair) return true;
  if (outcome.kind === "asked") return lane.answer !== null;
  return outcome.kind === "out-of-attempts" && lane.attempts < attemptsAllowed(state, task);
}

const ENDED_OUTSIDE = { kind: "failed", reason: "Its workflow was cancelled or terminated in Temporal." } as const;

function hasBegun(task: TaskNode): boolean {
  return task.lanes.some((lane) => lane.opening > 0);
}

/** Overlapping scopes take turns. So do repairs, which would otherwise collide with each other again. */
function mustWait(task: TaskNode, begun: TaskNode[]): boolean {
  if (!task.repair) return !hasBegun(task) && begun.some((other) => scopesOverlap(task.scope, other.scope));
  const underRepair = (other: TaskNode): boolean => other.status === "ready" || other.lanes.some((lane) => lane.order);
  return begun.some((other) => other !== task && other.repairs > 0 && underRepair(other));
}

function orderFor(state: OpenRun, task: TaskNode, lane: LaneNode): Omit<Order, "allowance"> {
  return {
    lane: lane.name,
    opening: lane.opening + 1,
    task: refOf(task),
    base: task.repair ? state.head : (lane.base ?? state.head),
    repair: task.repair,
    checks: checksFor(state, task),
    maker: task.lanes.indexOf(lane) % state.brief.policy.makers,
    attempts: attemptsAllowed(state, task),
    inherited: state.brief.ledger[task.strategy] ?? {},
    steers: steersFor(state, lane.name),
    answer: lane.answer,
  };
}

function checksFor(state: OpenRun, task: TaskNode): CheckSelection {
  if (isWholeRun(state, task) || task.id === state.brief.finish.id) return checksOfWhole(state);
  if (task.repairs > 0) return checksAtMerge(state, [task]);
  return { run: "hold-if-oracle-changed", tasks: task.hasChecks ? [refOf(task)] : [] };
}
