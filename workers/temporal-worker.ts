import { join } from "node:path";
import { DefaultLogger, type NativeConnection, Runtime, Worker, type WorkerOptions } from "@temporalio/worker";
import { sweepProcesses } from "../activities/host/processes.ts";
import { releaseResources } from "../activities/host/resources.ts";
import { packageRoot } from "../activities/installation.ts";
import { activities } from "../activities/temporal/activities.ts";
import { heartbeatIntervalMs } from "../activities/temporal/leased.ts";
import { TASK_QUEUE } from "../workflows/names.ts";

// What the local worker and a fleet's workers have in common.

export function installRuntime(metricsAddress?: string): void {
  const metrics = metricsAddress ? { metrics: { prometheus: { bindAddress: metricsAddress } } } : {};
  Runtime.install({
    logger: new DefaultLogger("WARN"),
    shutdownSignals: [],
    workerHeartbeatInterval: 0,
    telemetryOptions: { logging: { filter: { core: "ERROR", other: "ERROR" } }, ...metrics },
  });
}

/** Ends what a dead worker of this home left behind, before any new work can meet it. */
export async function sweepAfterDeadWorkers(): Promise<void> {
  const left = [...(await sweepProcesses()), ...(await releaseResources())];
  for (const what of left) console.error(`Left by an earlier worker: ${what}`);
}

export function activityWorker(
  connection: NativeConnection,
  namespace: string,
  options: Partial<WorkerOptions> & { taskQueue: string },
): Promise<Worker> {
  return Worker.create({
    connection,
    namespace,
    activities,
    // Slots are counted where work starts. A busy worker must still answer, or it would count as lost.
    maxConcurrentActivityTaskExecutions: 2_000,
    maxConcurrentActivityTaskPolls: 2,
    maxHeartbeatThrottleInterval: heartbeatIntervalMs(),
    ...options,
  });
}

export function workflowWorker(connection: NativeConnection, namespace: string): Promise<Worker> {
  return activityWorker(connection, namespace, {
    taskQueue: TASK_QUEUE,
    workflowBundle: { codePath: join(packageRoot, "dist", "workflows.cjs") },
    stickyQueueScheduleToStartTimeout: 1_000,
    maxCachedWorkflows: 200,
    maxConcurrentWorkflowTaskPolls: 4,
  });
}
