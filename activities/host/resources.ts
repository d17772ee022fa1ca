import { rmSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import type { Resource } from "../../schemas/contract.ts";
import { UserError } from "../../schemas/user-error.ts";
import type { Run } from "../evidence/run.ts";
import { listIfPresent, readJsonIfPresent, replaceFile } from "../files.ts";
import { home } from "../installation.ts";
import type { Job } from "../job.ts";
import { turns } from "../memo.ts";
import { runProgram } from "../programs.ts";
import { confinementOf } from "../sandbox/confinement.ts";
import { allowedEnvironment } from "../sandbox/environment.ts";
import { isAlive, isOwnedBy, type ProcessId, thisProcess } from "./processes.ts";

// The broker. Its commands are the user's own, from the signed contract, and run on the host.

/** Written before `acquire` runs, so that a crash at any point leaves enough to release it. */
interface Lease {
  resource: Resource;
  /** False when it was already running, and is only borrowed. */
  started: boolean;
  cwd: string;
  env: Record<string, string>;
  /** A holder whose release failed still answers for it, and no longer takes a place. */
  holders: { owner: string; keeper: ProcessId; finished?: true }[];
}

const COMMAND_LIMIT_MS = 300_000;
const READY_LIMIT_MS = 60_000;
const inTurn = turns();
const released = new EventTarget();

/** Holds every resource of the contract for the job's owner, waiting where the limit is reached. */
export async function acquireResources(run: Run, job: Job): Promise<void> {
  // One order for everybody, so that two holders never wait for each other.
  for (const resource of run.contract.resources.toSorted((a, b) => a.name.localeCompare(b.name))) {
    for (let waits = 1; !(await inTurn(resource.name, () => tryAcquire(run, job.owner, resource))); waits++) {
      job.progress(`waiting for ${resource.name}`);
      const wake = new AbortController();
      released.addEventListener(resource.name, () => wake.abort(), { signal: wake.signal });
      const signal = AbortSignal.any([wake.signal, job.signal]);
      await delay(Math.min(500 * waits, 30_000), undefined, { signal }).catch(() => {});
      wake.abort();
      job.signal.throwIfAborted();
    }
  }
}

/** Gives back what an owner holds, or with none what dead workers held. Names what could not be released. */
export async function releaseResources(owner?: string): Promise<string[]> {
  const names = listIfPresent(home("resources")).flatMap((file) => /^(\w.*)\.json$/.exec(file)?.[1] ?? []);
  return (await Promise.all(names.map((name) => inTurn(name, () => release(name, owner))))).flat();
}

async function tryAcquire(run: Run, owner: string, resource: Resource): Promise<boolean> {
  const { name, limit } = resource;
  const known = readJsonIfPresent<Lease>(leasePath(name));
  const using = known?.holders.filter(({ finished }) => !finished) ?? [];
  if (using.some((holder) => holder.owner === owner)) return true;
  if (using.length >= limit) return false;
  const cwd = run.atHome ? run.contract.repository.path : home();
  const place = { cwd, env: allowedEnvironment(confinementOf(run)) };
  const running = await succeeds(resource.probe, place);
  const holders = [...(known?.holders ?? []), { owner, keeper: thisProcess() }];
  const lease: Lease = { resource, ...place, started: known?.started || !running, holders };
  replaceFile(leasePath(name), JSON.stringify(lease));
  if (running) return true;
  let usable = await succeeds(resource.acquire, place);
  for (let pauseMs = 20, waitedMs = 0; usable && !(await succeeds(resource.probe, place)); pauseMs *= 1.5) {
    await delay(pauseMs);
    waitedMs += pauseMs;
    usable = waitedMs < READY_LIMIT_MS;
  }
  if (usable) return true;
  await release(name, owner);
  throw new UserError(
    `The resource ${name} did not come up.`,
    `Check that \`${resource.acquire}\` starts it and returns, and that \`${resource.probe}\` then succeeds.`,
  );
}

async function release(name: string, owner?: string): Promise<string[]> {
  const lease = readJsonIfPresent<Lease>(leasePath(name));
  if (!lease) return [];
  const holders = lease.holders.filter((holder) =>
    owner === undefined ? isAlive(holder.keeper) : !isOwnedBy(holder.owner, owner),
  );
  if (holders.length === lease.holders.length) return [];
  if (holders.length > 0) replaceFile(leasePath(name), JSON.stringify({ ...lease, holders }));
  else {
    const freed = !lease.started || (await succeeds(lease.resource.release, lease));
    if (!freed && (await succeeds(lease.resource.probe, lease))) {
      replaceFile(
        leasePath(name),
        JSON.stringify({ ...lease, holders: lease.holders.map((holder) => ({ ...holder, finished: true })) }),
      );
      released.dispatchEvent(new Event(name));
      return [`the resource ${name}, whose release failed`];
    }
    rmSync(leasePath(name));
  }
  released.dispatchEvent(new Event(name));
  return [];
}

async function succeeds(command: string, { cwd, env }: Pick<Lease, "cwd" | "env">): Promise<boolean> {
  // What it starts outlives it, and must not hold our pipes.
  const args = ["-c", `exec >/dev/null 2>&1\n${command}`];
  const exit = await runProgram("/bin/sh", args, { cwd, env, signal: AbortSignal.timeout(COMMAND_LIMIT_MS) }).catch(
    () => null,
  );
  return exit?.code === 0;
}

function leasePath(name: string): string {
  return home("resources", `${name}.json`);
}
