import { continueAsNew, defineQuery, defineSignal, setCurrentDetails, setHandler } from "@temporalio/workflow";
import type { Routing } from "../activities/temporal/activities.ts";
import type { Closing, Order, Steer } from "../schemas/decision.ts";
import type { Holder, LaneEffect } from "../schemas/effect.ts";
import type { LaneEvent } from "../schemas/event.ts";
import { laneDetails } from "./details.ts";
import { laneMachine } from "./kernel/lane/machine.ts";
import type { LaneState } from "./kernel/lane/state.ts";
import { LOCAL_HOST } from "./names.ts";
import { briefly, nearby, onHost, placement } from "./proxies.ts";
import { isHostLost, temporalRuntime, untilQuiescent, waitOut } from "./runtime.ts";
import { supervise } from "./supervisor.ts";

export const steerSignal = defineSignal<[Steer]>("steered");

/** One opening of a lane: it makes attempts until it has an outcome, and closes when it is quiescent. */
export function task(run: string, order: Order, halt: boolean): Promise<Closing> {
  const inbox: LaneEvent[] = halt ? [{ type: "halt-requested" }] : [];
  return untilQuiescent(
    () => inbox.push({ type: "halt-requested" }),
    async () => {
      const { position, policy, routing } = await nearby.restoreLane(run, order.lane);
      const isNew = position.state.opened?.order.opening !== order.opening;
      if (!isNew && position.state.closing) return position.state.closing;
      const claim: LaneEvent[] = routing.fleet ? [] : [{ type: "host-claimed", host: LOCAL_HOST }];
      if (isNew) inbox.unshift({ type: "lane-opened", order, policy }, ...claim);

      let current = position.state;
      setHandler(defineQuery<LaneState>("status"), () => current);
      setHandler(steerSignal, (steer) => void inbox.push({ type: "steered", steer }));
      const runtime = temporalRuntime<LaneState, LaneEvent, LaneEffect>({
        holder: { run, lane: order.lane },
        stream: `lane-${order.lane}`,
        routing,
        maxHistory: 1_000,
        perform: (effect, { host, fence }) =>
          perform(effect, { run, lane: order.lane, fence }, host, routing).catch((error) => {
            if (host !== null && isHostLost(error)) return { type: "host-lost", host };
            throw error;
          }),
        show(state) {
          current = state;
          setCurrentDetails(laneDetails(state));
        },
      });
      const { closing, halted } = await supervise(laneMachine, position, inbox, runtime);
      return closing ?? continueAsNew<typeof task>(run, order, halted);
    },
  );
}

async function perform(
  effect: LaneEffect,
  holder: Holder,
  knownHost: string | null,
  routing: Routing,
): Promise<LaneEvent | null> {
  const host = knownHost ?? LOCAL_HOST;
  switch (effect.kind) {
    case "claim-host": {
      const queue = knownHost === null ? placement : onHost(routing, knownHost, "Return to the lane's host");
      return { type: "host-claimed", host: await queue.claimHost(holder) };
    }
    case "take-turn": {
      const receipt = await onHost(routing, host, `Attempt ${effect.attempt}: the maker's turn`).takeTurn(
        holder,
        effect,
      );
      return receipt && { type: "turn-ended", receipt };
    }
    case "verify": {
      const receipt = await onHost(routing, host, "Verify the candidate").verify(holder, effect);
      return receipt && { type: "candidate-verified", receipt };
    }
    case "review": {
      const receipt = await onHost(routing, host, "Review the candidate").review(holder, effect);
      return receipt && { type: "candidate-reviewed", receipt };
    }
    case "pass-steer":
      await briefly(routing, host, "Pass a steer to the maker").passSteer(holder, effect.steer);
      return { type: "steer-passed", id: effect.steer.id };
    case "wait":
      return waitOut(effect);
    case "quiesce":
      return { type: "quiesced", receipt: await briefly(routing, host, "Prove quiescence").quiesce(holder, effect) };
  }
}
