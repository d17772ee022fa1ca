import type { Evidence } from "../../../schemas/decision.ts";
import type { Announce, Deliver, Quiesce } from "../../../schemas/effect.ts";
import type { RunEvent } from "../../../schemas/event.ts";
import { spentBudget } from "./budget.ts";
import { isWholeRun } from "./graph.ts";
import { openQuestions } from "./question.ts";
import { isEnding, type OpenRun, type Settlement } from "./state.ts";

// A state is published only after delivery, the announcement and a quiescence receipt.

const PROOF: Record<Evidence, string> = {
  "held-out": "a held-out check went from red to green",
  pinned: "a pinned check went from red to green",
  "other-model": "a reviewer of another model passed the change",
  "cold-review": "a cold reviewer passed the change, whose new tests fail on the baseline",
  person: "a person approved the change",
  deferred: "nothing independent speaks for the change",
};

/** What a run with nothing left to do comes to. */
export function settlementOf(state: OpenRun): Settlement {
  const settle = (as: Settlement["state"], reason: string): Settlement => ({ state: as, reason, fault: null });
  const [open] = openQuestions(state);
  const named = (id: string | null, text: string): string => (id && state.tasks.length > 1 ? `${id}: ${text}` : text);
  if (state.verdict) return state.verdict;
  if (state.intent === "stop") return settle("stopped", `A person stopped the run.${landedSoFar(state)}`);
  if (state.intent === "pause") return settle("paused", "A person paused the run.");
  if (open) return settle("waiting", named(open.lane, open.question.summary));
  if (state.evidence) return settle("completed", `The gate passed, and ${PROOF[state.evidence]}.`);
  if (state.brief.policy.planOnly && state.tasks.length > 0) {
    return settle("completed", `The planner made a plan of ${state.tasks.length} tasks. None was run.`);
  }
  const failed = state.tasks.find((task) => task.status === "abandoned");
  const budget = spentBudget(state);
  const cause = budget ? `The ${budget} budget is spent.` : named(failed?.id ?? null, failed?.reason ?? "It is stuck.");
  return settle("abandoned", `${cause}${landedSoFar(state)}`);
}

export function nextPublication(state: OpenRun, settled: Settlement): RunEvent | null {
  if (state.shown || !state.quiescent) return null;
  if (state.left.length === 0 || settled.state === "cleanup-failed") return { type: "state-published", ...settled };
  const reason = `The run would be ${settled.state}, but this is left: ${[...new Set(state.left)].join("; ")}.`;
  return { type: "run-settled", state: "cleanup-failed", reason, fault: null };
}

export function settlingEffects(state: OpenRun, { state: as, reason }: Settlement): (Deliver | Announce | Quiesce)[] {
  if (state.quiescent) return [];
  const { landings, delivered, settlements } = state;
  const due = as !== "paused" && as !== "cleanup-failed" && state.question?.kind !== "fault";
  if (due && landings.length > (delivered?.tasks ?? 0)) {
    const previous = delivered && { commit: delivered.commit, tasks: delivered.tasks };
    return [{ kind: "deliver", id: `run/deliver-${settlements}`, landings, previous }];
  }
  if (state.brief.policy.announced && !state.announced && as !== "paused") {
    const questions = as === "waiting" ? openQuestions(state).map(({ question }) => question) : [];
    const branch = delivered?.branch ?? null;
    return [{ kind: "announce", id: `run/announce-${settlements}`, state: as, reason, branch, questions }];
  }
  return [{ kind: "quiesce", id: `run/quiesce-${settlements}`, final: isEnding(as), ledger: state.ledger }];
}

function landedSoFar(state: OpenRun): string {
  const tasks = state.tasks.filter((task) => task.status !== "replaced" && !isWholeRun(state, task));
  const landed = tasks.filter((task) => task.status === "landed").length;
  return landed === 0 ? "" : ` The result is partial: ${landed} of ${tasks.length} tasks landed.`;
}
