import type { RunEvent } from "../../../schemas/event.ts";
import { faultQuestion } from "../questions.ts";
import { resolveTask } from "./candidates.ts";
import { judgeControl } from "./control.ts";
import { judgePlan } from "./planning.ts";
import { isHeld, raise } from "./question.ts";
import { nextInQueue } from "./queue.ts";
import { nextOrder } from "./schedule.ts";
import { nextPublication, settlementOf } from "./settle.ts";
import { isOpen, isWorking, type OpenRun, type RunKernelState } from "./state.ts";
import { wanted } from "./wanted.ts";
import { judgeWhole } from "./whole.ts";

export function decide(state: RunKernelState): RunEvent | null {
  if (!isOpen(state)) return null;
  const [control] = state.controls;
  if (control) return judgeControl(state, control);
  if (state.failure) return raise(state, faultQuestion(state.failure));
  if (state.settled) return nextPublication(state, state.settled);
  if (isWorking(state) && state.published !== "running") {
    return { type: "state-published", state: "running", reason: "The run goes on.", fault: null };
  }
  const progress = isWorking(state) ? nextStep(state) : null;
  return progress ?? (wanted(state).length === 0 ? { type: "run-settled", ...settlementOf(state) } : null);
}

function nextStep(state: OpenRun): RunEvent | null {
  for (const task of state.tasks) {
    const resolution = resolveTask(state, task);
    if (resolution) return resolution;
  }
  const own = isHeld(state) ? null : (judgePlan(state) ?? nextInQueue(state) ?? judgeWhole(state));
  return own ?? (state.baselineChecked && !state.brief.policy.planOnly ? nextOrder(state) : null);
}
