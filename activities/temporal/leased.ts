import { ApplicationFailure, Context } from "@temporalio/activity";
import type { Holder } from "../../schemas/effect.ts";
import { UserError } from "../../schemas/user-error.ts";
import { FAULT } from "../../workflows/names.ts";
import { remembered } from "../evidence/remembered.ts";
import type { Run } from "../evidence/run.ts";
import { receiveInputs, sendOutputs } from "../hub/exchange.ts";
import { HubError } from "../hub/parcels.ts";
import { onCluster } from "../installation.ts";
import type { Job } from "../job.ts";
import { claimJob, releaseJob } from "./jobs.ts";
import { openRun } from "./runs.ts";

/** A fleet's cancellations travel on heartbeats. The local worker is told directly, so it can beat more slowly. */
export function heartbeatIntervalMs(): number {
  return onCluster() ? 500 : 2_000;
}

/** An error that is still there at this try is reported. A full disk or a lost hub is waited out for all the tries there are. */
const LAST_TRY = 6;

export type Leased<Effect, Result> = (holder: Holder, effect: Effect) => Promise<Result | null>;

/** Makes an activity of a plain function: heartbeated from entry, done once, and null if it was ended first. */
export function leased<Effect extends { id: string }, Result>(
  work: (run: Run, job: Job, effect: Effect, holder: Holder) => Promise<Result>,
): Leased<Effect, Result> {
  return async (holder, effect) => {
    const context = Context.current();
    const job = claimJob(holder, effect.id, async (started) => {
      const run = await openRun(holder.run);
      await receiveInputs(run, effect);
      const result = await remembered(run, effect.id, () => work(run, started, effect, holder));
      await sendOutputs(run, result);
      return result;
    });
    const intervalMs = Math.min(heartbeatIntervalMs(), (context.info.heartbeatTimeoutMs ?? Infinity) / 4);
    const heartbeat = setInterval(() => context.heartbeat(job.latest), intervalMs);
    const cancelled = context.cancelled.catch(async () => {
      const { notFound, timedOut, cancelRequested } = context.cancellationDetails ?? {};
      if (notFound || timedOut) throw ApplicationFailure.retryable("Temporal gave up on this try");
      job.controller.abort();
      const result = await job.result;
      if (result !== null || cancelRequested) return result;
      throw ApplicationFailure.retryable("The worker is shutting down");
    });
    try {
      const finished = job.result.then((result) => (context.cancellationSignal.aborted ? cancelled : result));
      return (await Promise.race([finished, cancelled])) as Result | null;
    } catch (error) {
      throw failureFrom(error as Error, context.info.attempt);
    } finally {
      clearInterval(heartbeat);
      releaseJob(job);
    }
  };
}

export function failureFrom(error: Error, attempt: number): Error {
  if (error instanceof ApplicationFailure) return error;
  if (error instanceof UserError) {
    return ApplicationFailure.nonRetryable(error.message, FAULT, { cause: error.message, fix: error.fix });
  }
  const passing = error instanceof HubError || /ENOSPC|No space left/.test(error.message);
  return ApplicationFailure.fromError(error, { nonRetryable: attempt >= LAST_TRY && !passing });
}
