import * as z from "zod";
import {
  Acceptance,
  Brief,
  Closing,
  Control,
  Evidence,
  Landing,
  Order,
  Outcome,
  Policy,
  Question,
  Refusal,
  RunState,
  Steer,
} from "./decision.ts";
import { Fault, TaskOutline } from "./observation.ts";
import { Count, Digest, Milliseconds, Name } from "./primitives.ts";
import {
  AnnouncementReceipt,
  BaselineReceipt,
  DeliveryReceipt,
  MergeReceipt,
  PlanReceipt,
  QuiescenceReceipt,
  ReviewReceipt,
  TurnReceipt,
  VerificationReceipt,
} from "./receipt.ts";

const event = <Type extends string, Shape extends z.ZodRawShape>(type: Type, shape: Shape) =>
  z.strictObject({ type: z.literal(type), ...shape });

/** An effect gave up after its retries, or the kernel threw. `fault` is set when a person can put it right. */
const EffectFailed = event("effect-failed", { effect: z.string(), message: z.string(), fault: Fault.nullable() });
const Quiesced = event("quiesced", { receipt: QuiescenceReceipt });

/** A lane's journal: first what it observes, then what it decides. */
export const LaneEvent = z.discriminatedUnion("type", [
  event("lane-opened", { order: Order, policy: Policy }),
  event("halt-requested", {}),
  event("steered", { steer: Steer }),
  event("host-claimed", { host: z.string() }),
  event("host-lost", { host: z.string() }),
  event("turn-ended", { receipt: TurnReceipt }),
  event("candidate-verified", { receipt: VerificationReceipt }),
  event("candidate-reviewed", { receipt: ReviewReceipt }),
  event("wait-ended", {}),
  event("steer-passed", { id: z.string() }),
  EffectFailed,
  Quiesced,

  event("attempt-started", { attempt: Count }),
  /** The provider refused the turn, so the attempt is not charged. It starts again with `maker`, at `until`. */
  event("attempt-suspended", { maker: Count, until: Milliseconds.nullable(), reason: z.string() }),
  event("review-retried", { until: Milliseconds.nullable(), reason: z.string() }),
  event("attempt-refused", { attempt: Count, refusal: Refusal }),
  event("candidate-accepted", { acceptance: Acceptance }),
  event("lane-settled", { outcome: Outcome }),
  event("lane-closed", { closing: Closing }),
]);
export type LaneEvent = z.infer<typeof LaneEvent>;

/** The run's own journal: first what it observes, then what it decides. */
export const RunEvent = z.discriminatedUnion("type", [
  event("run-opened", { brief: Brief }),
  event("control-received", { control: Control }),
  event("baseline-checked", { receipt: BaselineReceipt }),
  event("plan-proposed", { receipt: PlanReceipt }),
  event("lane-returned", { closing: Closing }),
  /** The lane's workflow ended without a closing: someone terminated it. */
  event("lane-lost", { lane: Name, message: z.string() }),
  event("steer-passed", { lane: Name, id: z.string() }),
  event("batch-merged", { receipt: MergeReceipt }),
  event("whole-verified", { receipt: VerificationReceipt }),
  event("whole-reviewed", { receipt: ReviewReceipt }),
  event("wait-ended", {}),
  event("branch-delivered", { receipt: DeliveryReceipt }),
  event("state-announced", { receipt: AnnouncementReceipt }),
  EffectFailed,
  Quiesced,

  event("control-accepted", { control: Control }),
  event("control-refused", { id: z.string(), reason: z.string() }),
  /** `replaces` names the retired task that these split or reframe. */
  event("tasks-added", { tasks: z.array(TaskOutline), replaces: Name.nullable() }),
  event("call-retried", { until: Milliseconds.nullable(), reason: z.string() }),
  event("lane-ordered", { order: Order }),
  event("candidate-picked", { task: Name, lane: Name }),
  event("task-abandoned", { task: Name, reason: z.string(), retired: z.boolean() }),
  event("batch-formed", { tasks: z.array(Name) }),
  event("batch-split", {}),
  event("tasks-landed", { landings: z.array(Landing) }),
  event("repair-ordered", { task: Name, refusal: Refusal }),
  event("whole-accepted", { evidence: Evidence }),
  /** A question of the run's own. A lane's arrives in its closing. */
  event("question-raised", { question: Question }),
  /** What will be published once the run is quiescent. `fault` marks an environment that no agent was called in. */
  event("run-settled", { state: RunState, reason: z.string(), fault: Fault.nullable() }),
  event("state-published", { state: RunState, reason: z.string(), fault: Fault.nullable() }),
]);
export type RunEvent = z.infer<typeof RunEvent>;

/** One line of a journal. `hash` covers the rest, and `prev` is the hash of the line before. */
export const JournalEntry = z.strictObject({
  version: z.literal(1),
  /** `run`, or `lane-` and the lane's name. */
  stream: z.string(),
  seq: Count,
  at: Milliseconds,
  event: z.union([RunEvent, LaneEvent]),
  prev: Digest,
  hash: Digest,
  signature: z.string(),
});
export type JournalEntry<Event = RunEvent | LaneEvent> = Omit<z.infer<typeof JournalEntry>, "event"> & { event: Event };
