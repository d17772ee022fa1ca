import {
  ActivityCancellationType,
  type ActivityOptions,
  proxyActivities,
  proxyLocalActivities,
} from "@temporalio/workflow";
import type { Activities, Routing } from "../activities/temporal/activities.ts";
import { hostQueue, PLACEMENT_QUEUE } from "./names.ts";

// How each activity is scheduled. Every retry policy is bounded, and every cancellation is waited for.

/** Enough to outlast a day with a full disk or an unreachable hub. */
const PATIENT = { initialInterval: 100, maximumInterval: 10_000, maximumAttempts: 10_000 };

/** Short steps that run inside the workflow's own worker. */
export const nearby = proxyLocalActivities<Activities>({ startToCloseTimeout: "5m", retry: PATIENT });

/** The journal's writer. In a fleet its input must be in the history first, so that a cut-off worker cannot differ. */
export function recorder({ fleet }: Routing): Activities["record"] {
  if (!fleet) return nearby.record;
  return proxyActivities<Activities>({ startToCloseTimeout: "15s", retry: PATIENT, summary: "Write the journal" })
    .record;
}

/** Work on one host. In a fleet, a host that does not pick it up in time counts as lost. */
export function onHost({ fleet, heartbeatMs }: Routing, host: string, summary: string): Activities {
  const pinned: ActivityOptions = { taskQueue: hostQueue(host), scheduleToStartTimeout: heartbeatMs * 0.4 };
  return proxyActivities<Activities>({
    ...(fleet ? pinned : {}),
    summary,
    // The work bounds itself in active time, which a host that sleeps does not use up.
    startToCloseTimeout: "30d",
    heartbeatTimeout: heartbeatMs,
    cancellationType: ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
    retry: { initialInterval: 100, backoffCoefficient: 1.3, maximumInterval: 30_000, maximumAttempts: 40 },
  });
}

/** Short work that owns nothing for long: it skips the queue where there is only one host. */
export function briefly(routing: Routing, host: string, summary: string): Activities {
  return routing.fleet ? onHost(routing, host, summary) : nearby;
}

/** Queues until some worker has room and offers what the contract needs. */
export const placement = proxyActivities<Activities>({
  taskQueue: PLACEMENT_QUEUE,
  summary: "Find a host",
  startToCloseTimeout: "10s",
  scheduleToCloseTimeout: "30d",
  retry: { initialInterval: 50, maximumInterval: 2_000 },
});
