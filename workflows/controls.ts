import { CancellationScope, defineSignal, log, setHandler, uuid4 } from "@temporalio/workflow";
import type { Control } from "../schemas/decision.ts";
import type { RunEvent } from "../schemas/event.ts";
import { nearby } from "./proxies.ts";

const NARROWING = ["pause", "resume", "stop", "reject"] as const;
const WIDENING = ["approve", "steer"] as const;

/**
 * One signal for each control, so that they can be sent from Temporal's web UI. Anyone who reaches Temporal can
 * send them, so those that widen authority count only with a proof from the installation's key.
 */
export function receiveControls(run: string, inbox: RunEvent[]): void {
  for (const action of [...NARROWING, ...WIDENING]) {
    const needsProof = WIDENING.some((widening) => widening === action);
    setHandler(defineSignal<[unknown]>(action), async (token) => {
      const proven =
        typeof token === "string" && token !== ""
          ? await CancellationScope.nonCancellable(() => nearby.authorize(run, token))
          : null;
      const control = proven?.action === action ? proven : needsProof ? null : controlFromTemporal(action);
      if (control) inbox.push({ type: "control-received", control });
      else log.warn(`Ignored ${action}: it needs the proof that \`loopforge ${action} --token\` prints`);
    });
  }
}

export function controlFromTemporal(action: Control["action"]): Control {
  return { id: uuid4(), action, target: null, question: null, text: null, budget: null };
}
