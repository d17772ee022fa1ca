import {
  CancellationScope,
  ChildWorkflowCancellationType,
  executeChild,
  getExternalWorkflowHandle,
  isCancellation,
  ParentClosePolicy,
  sleep,
  workflowInfo,
} from "@temporalio/workflow";
import type { Routing } from "../activities/temporal/activities.ts";
import type { Holder, PassSteer, RunEffect, RunLane, Wait } from "../schemas/effect.ts";
import type { RunEvent } from "../schemas/event.ts";
import { LOCAL_HOST, SEARCH_ATTRIBUTES } from "./names.ts";
import { briefly, onHost, placement } from "./proxies.ts";
import { isHostLost, waitOut } from "./runtime.ts";
import { steerSignal, type task } from "./task.ts";

/** How long to wait for the lane's workflow of an earlier, terminated execution to finish its cleanup. */
const MAX_START_TRIES = 120;

/** Turns the run kernel's effects into child workflows, activities and timers. */
export function runEffects(run: string, routing: Routing): (effect: RunEffect) => Promise<RunEvent | null> {
  const holder: Holder = { run, lane: null, fence: 0 };
  return async (effect) => {
    if (effect.kind === "run-lane") return runLane(run, effect);
    if (effect.kind === "pass-steer") return passSteer(effect);
    if (effect.kind === "wait") return waitOut(effect);
    const host = routing.fleet ? await placement.claimHost(holder) : LOCAL_HOST;
    return work(effect, holder, host, routing).catch((error) => {
      // It is still wanted, so the supervisor starts it again, on another host.
      if (isHostLost(error)) return null;
      throw error;
    });
  };
}

async function work(
  effect: Exclude<RunEffect, RunLane | PassSteer | Wait>,
  holder: Holder,
  host: string,
  routing: Routing,
): Promise<RunEvent | null> {
  switch (effect.kind) {
    case "check-baseline": {
      const receipt = await onHost(routing, host, "Check the baseline").checkBaseline(holder, effect);
      return receipt && { type: "baseline-checked", receipt };
    }
    case "plan": {
      const receipt = await onHost(routing, host, "Ask the planner").plan(holder, effect);
      return receipt && { type: "plan-proposed", receipt };
    }
    case "merge-batch": {
      const summary = `Merge and verify a batch of ${effect.entries.length}`;
      const receipt = await onHost(routing, host, summary).mergeBatch(holder, effect);
      return receipt && { type: "batch-merged", receipt };
    }
    case "verify": {
      const receipt = await onHost(routing, host, "Verify the whole").verify(holder, effect);
      return receipt && { type: "whole-verified", receipt };
    }
    case "review": {
      const receipt = await onHost(routing, host, "Review the whole").review(holder, effect);
      return receipt && { type: "whole-reviewed", receipt };
    }
    case "deliver": {
      // Once begun it is seen through, or the branch could exist with no record of it.
      const receipt = await CancellationScope.nonCancellable(() =>
        onHost(routing, host, "Deliver the branch").deliver(holder, effect),
      );
      return receipt && { type: "branch-delivered", receipt };
    }
    case "announce": {
      const receipt = await onHost(routing, host, "Tell the sinks").announce(holder, effect);
      return receipt && { type: "state-announced", receipt };
    }
    case "quiesce":
      return { type: "quiesced", receipt: await briefly(routing, host, "Prove quiescence").quiesce(holder, effect) };
  }
}

async function runLane(run: string, { order, halt }: RunLane): Promise<RunEvent | null> {
  for (let tries = 1; ; tries++) {
    try {
      const closing = await executeChild<typeof task>("task", {
        args: [run, order, halt],
        workflowId: laneWorkflowId(order.lane),
        staticSummary: `Task ${order.lane}`,
        searchAttributes: { [SEARCH_ATTRIBUTES.run]: [run] },
        cancellationType: ChildWorkflowCancellationType.WAIT_CANCELLATION_COMPLETED,
        parentClosePolicy: ParentClosePolicy.REQUEST_CANCEL,
      });
      return { type: "lane-returned", closing };
    } catch (error) {
      if (isCancellation(error)) return null;
      const { name, message } = error as Error;
      if (name !== "WorkflowExecutionAlreadyStartedError" || tries === MAX_START_TRIES) {
        return { type: "lane-lost", lane: order.lane, message };
      }
      await sleep(Math.min(100 * tries, 2_000), { summary: `Wait for ${order.lane} to close` });
    }
  }
}

async function passSteer({ lane, steer }: PassSteer): Promise<RunEvent> {
  // A lane that has closed meanwhile gets every steer with its next order.
  await getExternalWorkflowHandle(laneWorkflowId(lane))
    .signal(steerSignal, steer)
    .catch(() => {});
  return { type: "steer-passed", lane, id: steer.id };
}

function laneWorkflowId(lane: string): string {
  return `${workflowInfo().workflowId}.${lane}`;
}
