import type { Acceptance, Closing, Order, Outcome, Policy, Refusal, Spend, Steer } from "../../../schemas/decision.ts";
import type { Candidate, Fault, Lineage } from "../../../schemas/observation.ts";
import type { Artifact } from "../../../schemas/primitives.ts";
import type { ReviewReceipt, TurnReceipt, VerificationReceipt } from "../../../schemas/receipt.ts";
import type { Calls } from "../calls.ts";
import type { Appearances } from "../convergence.ts";
import { NOTHING } from "../spend.ts";

/** Where the current attempt stands. A past-tense step holds a receipt that awaits its decision. */
export type Step =
  | { kind: "idle" }
  | { kind: "turn"; until: number | null }
  | { kind: "turned"; turn: TurnReceipt }
  | { kind: "verify"; candidate: Candidate }
  | { kind: "verified"; verification: VerificationReceipt }
  | { kind: "review"; verification: VerificationReceipt; calls: Calls }
  | { kind: "reviewed"; verification: VerificationReceipt; calls: Calls; review: ReviewReceipt }
  | { kind: "accepted"; acceptance: Acceptance };

export interface LaneState {
  /** Null until the lane is first opened. */
  opened: { order: Order; policy: Policy } | null;
  now: number;
  host: string | null;
  /** Whether this opening holds a slot on `host`. */
  claimed: boolean;
  fence: number;

  step: Step;
  attempts: number;
  /** Counts the receipts of attempts, so that an effect's id outlasts a pause but not a result. */
  receipts: number;
  lastReceipts: string[];
  maker: number;
  /** When each maker's provider takes calls again. */
  availability: number[];
  /** Provider refusals in a row. */
  refusals: number;

  lastTurn: TurnReceipt | null;
  candidate: Candidate | null;
  notes: Artifact | null;
  makers: Lineage[];
  refusal: Refusal | null;
  /** Refused attempts in a row. */
  failures: number;
  appearances: Appearances;
  /** Whether no person has yet been asked about the last refusal. */
  unasked: boolean;
  /** Refusals in a row that only an amended oracle would lift. */
  amendments: number;
  findingsRetried: boolean;
  /** Time in turns and verifications that gained something. */
  productiveMs: number;
  mostGained: number;
  lastPassedTree: string | null;

  steers: Steer[];
  /** Steers that the running turn has not been sent. */
  unsent: Steer[];
  granted: string[];
  approvedOracle: string | null;
  /** The candidate that a person accepted over what the reviewer said or left unsaid. */
  approvedCandidate: string | null;

  /** The rest belongs to the current opening. */
  spent: Spend;
  halted: boolean;
  failure: { effect: string; message: string; fault: Fault | null } | null;
  outcome: Outcome | null;
  left: string[] | null;
  closing: Closing | null;
}

export type OpenLane = LaneState & { opened: NonNullable<LaneState["opened"]> };

export const FRESH_OPENING = {
  claimed: false,
  spent: NOTHING,
  halted: false,
  failure: null,
  outcome: null,
  left: null,
  closing: null,
  unsent: [],
} satisfies Partial<LaneState>;

export const BLANK_LANE: LaneState = {
  ...FRESH_OPENING,
  opened: null,
  now: 0,
  host: null,
  fence: 0,
  step: { kind: "idle" },
  attempts: 0,
  receipts: 0,
  lastReceipts: [],
  maker: 0,
  availability: [],
  refusals: 0,
  lastTurn: null,
  candidate: null,
  notes: null,
  makers: [],
  refusal: null,
  failures: 0,
  appearances: {},
  unasked: false,
  amendments: 0,
  findingsRetried: false,
  productiveMs: 0,
  mostGained: 0,
  lastPassedTree: null,
  steers: [],
  granted: [],
  approvedOracle: null,
  approvedCandidate: null,
};

export function isOpen(state: LaneState): state is OpenLane {
  return state.opened !== null && state.closing === null;
}
