import type { Holder } from "../../schemas/effect.ts";
import { progressWriter } from "../evidence/progress.ts";
import type { Job } from "../job.ts";

// A job belongs to the worker, not to one try of its activity. When a host wakes from sleep, Temporal has timed the
// try out and sends another, which joins the job that is still running.

/** How long a job that no activity asks for any more waits to be claimed again. */
const ORPHAN_GRACE_MS = 10_000;

export interface OwnedJob {
  owner: string;
  fence: number;
  /** Null when the job was ended before it had a result. */
  result: Promise<unknown>;
  latest: string;
  controller: AbortController;
  claims: number;
  orphaned?: NodeJS.Timeout;
}

const jobs = new Map<string, OwnedJob>();

export function ownerOf({ run, lane }: Holder): string {
  return `${run}/${lane ?? "run"}`;
}

/** Starts the job of this name, or joins it. Every claim must be released. */
export function claimJob(holder: Holder, name: string, work: (job: Job) => Promise<unknown>): OwnedJob {
  const key = `${holder.run}/${name}`;
  const job = jobs.get(key) ?? startJob(key, holder, name, work);
  clearTimeout(job.orphaned);
  job.claims++;
  return job;
}

export function releaseJob(job: OwnedJob): void {
  if (--job.claims > 0 || job.controller.signal.aborted) return;
  job.orphaned = setTimeout(() => job.controller.abort(), ORPHAN_GRACE_MS);
}

export function interruptJob(run: string, name: string): void {
  jobs.get(`${run}/${name}`)?.controller.abort();
}

/** Ends the matching jobs, and waits until their processes are gone. */
export async function endJobs(matches: (job: OwnedJob) => boolean): Promise<void> {
  const doomed = [...jobs.values()].filter(matches);
  for (const job of doomed) job.controller.abort();
  await Promise.allSettled(doomed.map((job) => job.result));
}

export function hasJob(owner: string): boolean {
  return [...jobs.values()].some((job) => job.owner === owner);
}

function startJob(key: string, holder: Holder, name: string, work: (job: Job) => Promise<unknown>): OwnedJob {
  const owner = ownerOf(holder);
  const controller = new AbortController();
  const { signal } = controller;
  const live = progressWriter(holder.run, holder.lane ?? "run");
  const progress = (text: string): void => {
    job.latest = text.slice(0, 300);
    live.write(text);
  };
  // A lane does one thing at a time, so whatever else it has here is from a try that Temporal has given up on.
  const result = endJobs((other) => holder.lane !== null && other.owner === owner && other.fence <= holder.fence)
    .then(() => work({ owner, name, signal, progress }))
    .catch((error) => (signal.aborted ? null : Promise.reject(error)))
    .finally(() => {
      live.close();
      jobs.delete(key);
      clearTimeout(job.orphaned);
      controller.abort();
    });
  const job: OwnedJob = { owner, fence: holder.fence, result, latest: "", controller, claims: 0 };
  result.catch(() => {});
  jobs.set(key, job);
  return job;
}
