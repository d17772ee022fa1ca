import type { Budget } from "../../../schemas/contract.ts";
import type {
  Acceptance,
  Answer,
  Brief,
  Control,
  Evidence,
  Landing,
  Order,
  Outcome,
  Question,
  Refusal,
  RunState,
  Spend,
  Steer,
} from "../../../schemas/decision.ts";
import type { Fault, Lineage, TaskOutline } from "../../../schemas/observation.ts";
import type { MergeReceipt, PlanReceipt, ReviewReceipt, VerificationReceipt } from "../../../schemas/receipt.ts";
import { type Calls, NO_CALLS } from "../calls.ts";
import type { Appearances } from "../convergence.ts";
import { NOTHING } from "../spend.ts";

export interface LaneNode {
  name: string;
  opening: number;
  /** Set from the moment it is ordered until it returns. */
  order: Order | null;
  /** The run's spent time when it was ordered. Lanes work side by side, so their times overlap. */
  clockMs: number;
  halting: boolean;
  /** How often its workflow has vanished. */
  losses: number;
  base: string | null;
  attempts: number;
  outcome: Outcome | null;
  answer: Answer | null;
  steersSent: string[];
}

export interface TaskNode extends TaskOutline {
  /** `ready` has an accepted candidate that awaits the merge queue. */
  status: "open" | "ready" | "landed" | "abandoned" | "replaced";
  /** The length of the longest chain of tasks that starts here. */
  rank: number;
  lanes: LaneNode[];
  /** How many attempts less than the budget it has, as a successor that shares its predecessor's. */
  attemptsWithheld: number;
  /** How many replans led to it. */
  generation: number;
  winner: string | null;
  acceptance: Acceptance | null;
  evidence: Evidence | null;
  /** What the next order is to have repaired. */
  repair: Refusal | null;
  repairs: number;
  /** Why it was abandoned. */
  reason: string | null;
  retired: boolean;
}

export interface Settlement {
  state: RunState;
  reason: string;
  fault: Fault | null;
}

export interface RunKernelState {
  brief: Brief | null;
  now: number;
  budget: Budget;
  spent: Spend;
  ledger: Record<string, Appearances>;
  lastReceipts: string[];

  controls: Control[];
  usedControls: string[];
  steers: { target: string | null; steer: Steer }[];
  intent: "work" | "pause" | "stop";
  question: Question | null;
  questions: number;
  failure: { effect: string; message: string; fault: Fault | null } | null;
  /** Set when the run as a whole can go no further. */
  verdict: Settlement | null;

  baselineChecked: boolean;
  plan: PlanReceipt | null;
  calls: Calls;
  callsMade: number;
  tasks: TaskNode[];

  head: string | null;
  landings: Landing[];
  makers: Lineage[];
  approvedOracles: string[];
  batch: { tasks: string[]; receipt: MergeReceipt | null } | null;
  batches: number;
  /** Ready tasks among which one turns the merge red. */
  suspects: string[];
  whole: {
    verification: VerificationReceipt;
    review: ReviewReceipt | null;
    approved: boolean;
    sentBack: Refusal | null;
  } | null;
  evidence: Evidence | null;

  /** From here on: the way from a settlement to its publication. */
  settled: Settlement | null;
  settlements: number;
  delivered: { branch: string; commit: string; tasks: number } | null;
  announced: boolean;
  quiescent: boolean;
  left: string[];
  /** Whether the settlement has been published. */
  shown: boolean;
  published: RunState;
}

export type OpenRun = RunKernelState & { brief: Brief; head: string };

export const BLANK_RUN: RunKernelState = {
  brief: null,
  now: 0,
  budget: { ...NOTHING, attempts: 0 },
  spent: NOTHING,
  ledger: {},
  lastReceipts: [],
  controls: [],
  usedControls: [],
  steers: [],
  intent: "work",
  question: null,
  questions: 0,
  failure: null,
  verdict: null,
  baselineChecked: false,
  plan: null,
  calls: NO_CALLS,
  callsMade: 0,
  tasks: [],
  head: null,
  landings: [],
  makers: [],
  approvedOracles: [],
  batch: null,
  batches: 0,
  suspects: [],
  whole: null,
  evidence: null,
  settled: null,
  settlements: 0,
  delivered: null,
  announced: false,
  quiescent: false,
  left: [],
  shown: false,
  published: "running",
};

export function isOpen(state: RunKernelState): state is OpenRun {
  return state.brief !== null;
}

export function isWorking(state: OpenRun): boolean {
  return state.intent === "work" && state.verdict === null;
}

export function isEnding(state: RunState): boolean {
  return state !== "running" && state !== "waiting" && state !== "paused";
}

export function withTask(state: OpenRun, id: string, change: (task: TaskNode) => Partial<TaskNode>): OpenRun {
  return { ...state, tasks: state.tasks.map((task) => (task.id === id ? { ...task, ...change(task) } : task)) };
}

export function withLane(state: OpenRun, name: string, change: (lane: LaneNode) => Partial<LaneNode>): OpenRun {
  return withTask(state, taskOfLane(name), ({ lanes }) => ({
    lanes: lanes.map((lane) => (lane.name === name ? { ...lane, ...change(lane) } : lane)),
  }));
}

export function findTask(state: OpenRun, id: string): TaskNode | undefined {
  return state.tasks.find((task) => task.id === id);
}

export function findLane(state: OpenRun, name: string): LaneNode | undefined {
  return findTask(state, taskOfLane(name))?.lanes.find((lane) => lane.name === name);
}

export function taskOfLane(name: string): string {
  return name.split("+")[0] ?? name;
}

export function workingLanes(state: OpenRun): (LaneNode & { order: Order })[] {
  return state.tasks.flatMap((task) => task.lanes.filter((lane): lane is LaneNode & { order: Order } => !!lane.order));
}
