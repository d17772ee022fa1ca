import {
  condition,
  continueAsNew,
  defineSignal,
  proxyActivities,
  setHandler,
  workflowInfo,
} from "@temporalio/workflow";
import type { Activities } from "../activities/temporal/activities.ts";

const MAX_HISTORY = 500;

/** Times a watcher's passes, one after the other. All else about it is in its signed definition and its checkpoint. */
export async function watcher(name: string, taskQueue: string): Promise<void> {
  const retry = { initialInterval: 200, maximumInterval: 60_000, maximumAttempts: 100 };
  const { nextPass, watcherPass } = proxyActivities<Activities>({
    taskQueue,
    retry,
    startToCloseTimeout: "6h",
    heartbeatTimeout: "10s",
  });
  let [woken, triggered] = [false, false];
  setHandler(defineSignal("refresh"), () => {
    woken = true;
  });
  setHandler(defineSignal("trigger"), () => {
    [woken, triggered] = [true, true];
  });
  while (woken || workflowInfo().historyLength < MAX_HISTORY) {
    woken = false;
    const waitMs = triggered ? 0 : await nextPass(name);
    if (waitMs === 0) {
      triggered = false;
      await watcherPass(name);
    } else if (waitMs !== null) await condition(() => woken, waitMs, { summary: "Wait for the next pass" });
    else if (!woken) return;
  }
  return continueAsNew<typeof watcher>(name, taskQueue);
}
