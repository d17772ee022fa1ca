import { ApplicationFailure } from "@temporalio/activity";
import type { Brief, Policy } from "../../schemas/decision.ts";
import type { JournalEntry } from "../../schemas/event.ts";
import { UserError } from "../../schemas/user-error.ts";
import { laneMachine } from "../../workflows/kernel/lane/machine.ts";
import { BLANK_LANE, type LaneState } from "../../workflows/kernel/lane/state.ts";
import { type Machine, replay } from "../../workflows/kernel/machine.ts";
import { runMachine } from "../../workflows/kernel/run/machine.ts";
import { BLANK_RUN, type RunKernelState } from "../../workflows/kernel/run/state.ts";
import { landedHeadPath } from "../advisor/advisor.ts";
import { briefOf, policyOf } from "../evidence/brief.ts";
import { appendToStream, type Batch, chainFlaw, laneStream, RUN_STREAM, readStream } from "../evidence/journal.ts";
import type { Run } from "../evidence/run.ts";
import { replaceFile } from "../files.ts";
import { receiveLedger, receiveStream, sharingStream } from "../hub/exchange.ts";
import { onCluster } from "../installation.ts";
import { saveSummary } from "../report/summary.ts";
import { failureFrom } from "./leased.ts";
import { openRun } from "./runs.ts";

/** How a workflow is to schedule its activities. */
export interface Routing {
  fleet: boolean;
  heartbeatMs: number;
}

interface Restored<State> {
  position: { state: State; entries: number };
  routing: Routing;
}

/** `brief` is set for a run that has no journal yet. */
export async function restoreRun(id: string): Promise<Restored<RunKernelState> & { brief: Brief | null }> {
  const run = await trustedRun(id);
  const restored = await restore(run, RUN_STREAM, runMachine, BLANK_RUN);
  if (restored.position.entries > 0) return { ...restored, brief: null };
  await receiveLedger(run);
  return { ...restored, brief: briefOf(run) };
}

export async function restoreLane(id: string, lane: string): Promise<Restored<LaneState> & { policy: Policy }> {
  const run = await trustedRun(id);
  if (!/^\w[\w.+-]*$/.test(lane)) throw ApplicationFailure.nonRetryable(`${JSON.stringify(lane)} is not a lane`);
  return { ...(await restore(run, laneStream(lane), laneMachine, BLANK_LANE)), policy: policyOf(run) };
}

export async function record(id: string, batch: Batch): Promise<void> {
  const run = await trustedRun(id);
  await sharingStream(run, batch, () => appendToStream(run, batch));
  const landed = batch.events.flatMap(({ event }) => (event.type === "tasks-landed" ? event.landings : [])).at(-1);
  if (landed && !onCluster()) replaceFile(landedHeadPath(id), landed.commit);
  const last = batch.events.at(-1)?.event;
  if (last?.type === "state-published" && last.state !== "running" && !onCluster()) saveSummary(id);
}

async function restore<State, Event>(
  run: Run,
  stream: string,
  machine: Pick<Machine<State, Event, unknown>, "apply">,
  blank: State,
): Promise<Restored<State>> {
  await receiveStream(run, stream);
  const entries = readStream<Event>(run.id, stream);
  const flaw = chainFlaw(entries as JournalEntry[], stream, run.digest);
  if (flaw) throw ApplicationFailure.nonRetryable(`Run ${run.id} cannot go on: ${flaw}`);
  const routing = { fleet: onCluster(), heartbeatMs: run.contract.timeouts.heartbeatMs };
  return { position: { state: replay(machine, blank, entries), entries: entries.length }, routing };
}

function trustedRun(id: string): Promise<Run> {
  return openRun(id).catch((error: Error) => {
    throw error instanceof UserError ? failureFrom(error, 1) : error;
  });
}
