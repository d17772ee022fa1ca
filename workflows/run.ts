import {
  allHandlersFinished,
  condition,
  continueAsNew,
  defineQuery,
  setCurrentDetails,
  setHandler,
  upsertSearchAttributes,
} from "@temporalio/workflow";
import type { RunEffect } from "../schemas/effect.ts";
import type { RunEvent } from "../schemas/event.ts";
import { controlFromTemporal, receiveControls } from "./controls.ts";
import { evidenceOf, runDetails, statusOf } from "./details.ts";
import { runMachine } from "./kernel/run/machine.ts";
import type { RunKernelState } from "./kernel/run/state.ts";
import { SEARCH_ATTRIBUTES } from "./names.ts";
import { nearby } from "./proxies.ts";
import { runEffects } from "./run-effects.ts";
import { temporalRuntime, untilQuiescent } from "./runtime.ts";
import { supervise } from "./supervisor.ts";

/**
 * A run. Its only input is its id, and all else comes from the signed contract and the journal. So a first start,
 * continue-as-new, and recovery from a lost database are the same thing.
 */
export function run(id: string): Promise<ReturnType<typeof statusOf>> {
  const inbox: RunEvent[] = [];
  return untilQuiescent(
    () => inbox.push({ type: "control-received", control: controlFromTemporal("stop") }),
    async () => {
      receiveControls(id, inbox);
      const { position, brief, routing } = await nearby.restoreRun(id);
      if (brief) inbox.unshift({ type: "run-opened", brief });

      let current = position.state;
      let indexed = "running";
      let { entries } = position;
      setHandler(defineQuery("status"), () => statusOf(id, current));
      setHandler(defineQuery("evidence"), () => evidenceOf(current));
      const runtime = temporalRuntime<RunKernelState, RunEvent, RunEffect>({
        holder: { run: id, lane: null },
        stream: "run",
        routing,
        maxHistory: 12_000,
        perform: runEffects(id, routing),
        show(state, recorded) {
          current = state;
          entries = recorded;
          setCurrentDetails(runDetails(id, state));
          if (state.published !== indexed) upsertSearchAttributes({ [SEARCH_ATTRIBUTES.state]: [state.published] });
          indexed = state.published;
        },
      });
      do {
        await supervise(runMachine, { state: current, entries }, inbox, runtime);
        await condition(allHandlersFinished);
      } while (inbox.length > 0);
      return runMachine.finished(current) ? statusOf(id, current) : continueAsNew<typeof run>(id);
    },
  );
}
