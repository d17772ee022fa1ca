import {
  ActivityFailure,
  ApplicationFailure,
  CancellationScope,
  condition,
  isCancellation,
  rootCause,
  sleep,
  TimeoutFailure,
  workflowInfo,
} from "@temporalio/workflow";
import type { Batch } from "../activities/evidence/journal.ts";
import type { Routing } from "../activities/temporal/activities.ts";
import type { Holder, Wait } from "../schemas/effect.ts";
import type { LaneEvent, RunEvent } from "../schemas/event.ts";
import type { Fault } from "../schemas/observation.ts";
import { FAULT } from "./names.ts";
import { nearby, recorder } from "./proxies.ts";
import type { Runtime } from "./supervisor.ts";

interface Setting<State, Event, Effect> {
  holder: Omit<Holder, "fence">;
  stream: string;
  routing: Routing;
  /** The history length past which the workflow drains and continues as new. */
  maxHistory: number;
  perform(effect: Effect, state: State): Promise<Event | null>;
  show(state: State, entries: number): void;
}

const INTERRUPTIBLE = ["take-turn", "verify", "review", "plan", "check-baseline", "merge-batch"];

/** The supervisor's world inside a Temporal workflow. Each effect has a cancellation scope of its own. */
export function temporalRuntime<State, Event extends RunEvent | LaneEvent, Effect extends { kind: string; id: string }>(
  setting: Setting<State, Event, Effect>,
): Runtime<State, Event, Effect> {
  const { holder, stream, routing } = setting;
  return {
    now: () => Date.now(),
    record: (from, events: Batch["events"]) => recorder(routing)(holder.run, { stream, from, events }),
    until: (ready) => condition(ready),
    draining: () => workflowInfo().historyLength > setting.maxHistory,
    show: setting.show,
    start(effect, state) {
      const scope = new CancellationScope();
      const work = scope.run(() => setting.perform(effect, state));
      let interruption: Promise<unknown> = Promise.resolve();
      return {
        settled: work
          .catch((error) => (isCancellation(error) ? null : (failureOf(effect.id, error) as Event)))
          .finally(() => interruption),
        cancel() {
          scope.cancel();
          // Temporal tells an activity only at its next heartbeat. The local worker can be told at once.
          if (routing.fleet || !INTERRUPTIBLE.includes(effect.kind)) return;
          interruption = nearby.interrupt(holder.run, effect.id).catch(() => {});
        },
      };
    },
  };
}

/** Runs a workflow's body so that cancelling the workflow is a request to it, and any bug fails it for good. */
export function untilQuiescent<Result>(onCancel: () => void, body: () => Promise<Result>): Promise<Result> {
  CancellationScope.current().cancelRequested.catch(onCancel);
  return CancellationScope.nonCancellable(body).catch((error: Error) => {
    // Any other error would only fail the workflow task, which Temporal retries for ever.
    throw error.name === "ContinueAsNew" ? error : ApplicationFailure.fromError(error, { nonRetryable: true });
  });
}

export async function waitOut({ until }: Wait): Promise<{ type: "wait-ended" }> {
  await sleep(Math.max(1, until - Date.now()), { summary: "Wait for the provider" });
  return { type: "wait-ended" };
}

/** Whether a host failed to pick up work that was pinned to it. */
export function isHostLost(error: unknown): boolean {
  const cause = error instanceof ActivityFailure ? error.cause : null;
  return cause instanceof TimeoutFailure && cause.timeoutType === "SCHEDULE_TO_START";
}

function failureOf(effect: string, error: Error): Extract<RunEvent, { type: "effect-failed" }> {
  const cause = error instanceof ActivityFailure ? error.cause : error;
  const fault = cause instanceof ApplicationFailure && cause.type === FAULT ? (cause.details?.[0] as Fault) : null;
  return { type: "effect-failed", effect, message: (rootCause(error) ?? error.message).slice(0, 1_000), fault };
}
