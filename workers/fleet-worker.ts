import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { hostname } from "node:os";
import { join } from "node:path";
import { NativeConnection } from "@temporalio/worker";
import { createFile, readIfPresent } from "../activities/files.ts";
import { takeLock } from "../activities/host/locks.ts";
import { home } from "../activities/installation.ts";
import { clusterNamespace, clusterOptions, connectToCluster, temporalEngine } from "../activities/temporal/client.ts";
import { becomeHost } from "../activities/temporal/host.ts";
import { endJobs } from "../activities/temporal/jobs.ts";
import { serveWatchers } from "../activities/temporal/watchers.ts";
import { homeId } from "../activities/watchers/store.ts";
import { homeQueue, hostQueue, PLACEMENT_QUEUE } from "../workflows/names.ts";

import { activityWorker, installRuntime, sweepAfterDeadWorkers, workflowWorker } from "./temporal-worker.ts";

export interface FleetWorkerOptions {
  slots: number;
  labels: string[];
  /** Where Prometheus can scrape, as `host:port`. */
  metrics?: string;
  /** How long the work in hand may take to finish, once `drain` aborts. */
  drainMs: number;
  drain: AbortSignal;
  say(line: string): void;
}

/** Works for a cluster until it is drained. */
export async function runFleetWorker({
  slots,
  labels,
  metrics,
  drainMs,
  drain,
  say,
}: FleetWorkerOptions): Promise<void> {
  const client = await connectToCluster();
  serveWatchers(temporalEngine(client), () => {});
  const id = hostId();
  becomeHost({ id, slots, labels });
  installRuntime(metrics);
  await sweepAfterDeadWorkers();
  const connection = await NativeConnection.connect(clusterOptions() as Parameters<typeof NativeConnection.connect>[0]);
  const namespace = clusterNamespace();
  const workers = await Promise.all([
    workflowWorker(connection, namespace),
    activityWorker(connection, namespace, { taskQueue: PLACEMENT_QUEUE, maxConcurrentActivityTaskExecutions: 2 }),
    activityWorker(connection, namespace, { taskQueue: hostQueue(id), shutdownGraceTime: drainMs }),
    activityWorker(connection, namespace, { taskQueue: homeQueue(homeId()) }),
  ]);
  const running = Promise.all(workers.map((worker) => worker.run()));
  say(`Worker ${id} is ready, with ${slots} slots${labels.length > 0 ? ` and the labels ${labels.join(", ")}` : ""}.`);
  if (!drain.aborted) await Promise.race([running, once(drain, "abort")]);
  say("Draining: it takes no new work, and finishes the turns and checks in hand.");
  for (const worker of workers) worker.shutdown();
  await running;
  await endJobs(() => true);
  await Promise.all([connection.close(), client.connection.close()]);
}

/** An id that is stored on disk, so that a restarted worker gets its lanes back. Workers that share a home each get one. */
function hostId(): string {
  for (let place = 0; ; place++) {
    const folder = home("hosts", String(place));
    if (!takeLock(join(folder, "lock"))) continue;
    createFile(join(folder, "id"), `${hostname().replace(/[^\w-]/g, "-")}-${randomUUID().slice(0, 6)}`);
    return readIfPresent(join(folder, "id")) ?? "";
  }
}
