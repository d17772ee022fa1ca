import type { RunEffect } from "../../../schemas/effect.ts";
import type { RunEvent } from "../../../schemas/event.ts";
import type { Machine } from "../machine.ts";
import { apply } from "./apply.ts";
import { decide } from "./decide.ts";
import { isEnding, type RunKernelState } from "./state.ts";
import { wanted } from "./wanted.ts";

/** The policy of a run: its graph, merge queue, human gate and published state. */
export const runMachine: Machine<RunKernelState, RunEvent, RunEffect> = {
  apply,
  decide,
  wanted,
  finished: (state) => state.shown && isEnding(state.published),
};
