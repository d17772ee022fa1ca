import type { LaneEffect } from "../../../schemas/effect.ts";
import type { LaneEvent } from "../../../schemas/event.ts";
import type { Machine } from "../machine.ts";
import { apply } from "./apply.ts";
import { decide } from "./decide.ts";
import type { LaneState } from "./state.ts";
import { wanted } from "./wanted.ts";

/** The policy of one maker's line of attempts at a task. */
export const laneMachine: Machine<LaneState, LaneEvent, LaneEffect> = {
  apply,
  decide,
  wanted,
  finished: (state) => state.closing !== null,
};
