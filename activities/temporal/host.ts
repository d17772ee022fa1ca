import { arch, platform, release } from "node:os";
import { setTimeout as delay } from "node:timers/promises";
import { ApplicationFailure, Context } from "@temporalio/activity";
import type { Holder } from "../../schemas/effect.ts";
import type { Binding } from "../../schemas/receipt.ts";
import { LOCAL_HOST, PLACEMENT_QUEUE } from "../../workflows/names.ts";
import type { Run } from "../evidence/run.ts";
import { digestOf } from "../evidence/signing.ts";
import { sandboxKind } from "../sandbox/kind.ts";
import { hasJob, ownerOf } from "./jobs.ts";
import { openRun } from "./runs.ts";

export interface Host {
  id: string;
  /** How many lanes it holds at once. */
  slots: number;
  labels: string[];
}

let host: Host = { id: LOCAL_HOST, slots: Infinity, labels: [] };

/** When each lane was last seen here. A slot lapses if its lane does nothing, as when it has moved away. */
const held = new Map<string, number>();
const LAPSE_MS = 20_000;
const freed = new EventTarget();

export function becomeHost(self: Host): void {
  host = self;
}

/** Offers this host to a lane, or to one effect of a run, which takes no slot. */
export async function claimHost(holder: Holder): Promise<string> {
  const { contract } = await openRun(holder.run);
  const lacking = contract.labels.filter((label) => !host.labels.includes(label));
  if (lacking.length > 0) throw ApplicationFailure.retryable(`${host.id} does not offer ${lacking.join(", ")}`);
  if (holder.lane === null) return host.id;
  const owner = ownerOf(holder);
  const context = Context.current();
  // A lane's own host is worth waiting for. Any other gives the lane back, for a host with room to take.
  const patient = context.info.taskQueue !== PLACEMENT_QUEUE;
  for (let waits = 0; !held.has(owner) && slotsInUse() >= host.slots; waits++) {
    if (waits > 0 && !patient) throw ApplicationFailure.create({ message: "No free slot", nextRetryDelay: 10 });
    context.heartbeat();
    await slotFreed(context.cancellationSignal);
  }
  held.set(owner, Date.now());
  return host.id;
}

export function releaseHost(holder: Holder): void {
  if (held.delete(ownerOf(holder))) freed.dispatchEvent(new Event("slot"));
}

export function bindingOf(run: Run, holder: Holder, tree: string | null): Binding {
  const owner = ownerOf(holder);
  if (held.has(owner)) held.set(owner, Date.now());
  const sandbox = sandboxKind(run.contract.sandbox);
  const environment = digestOf([platform(), arch(), release(), sandbox, run.env.PATH ?? ""]);
  const { lane, fence } = holder;
  return { contract: run.digest, workspace: lane ?? "run", tree, environment, sandbox, host: host.id, fence };
}

function slotsInUse(): number {
  for (const [owner, seen] of held) if (Date.now() - seen > LAPSE_MS && !hasJob(owner)) held.delete(owner);
  return held.size;
}

async function slotFreed(cancelled: AbortSignal): Promise<void> {
  const wake = new AbortController();
  freed.addEventListener("slot", () => wake.abort(), { signal: wake.signal });
  await delay(1_000, undefined, { signal: wake.signal }).catch(() => {});
  wake.abort();
  if (cancelled.aborted) await Context.current().cancelled;
}
