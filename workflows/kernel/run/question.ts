import type { Question } from "../../../schemas/decision.ts";
import type { RunEvent } from "../../../schemas/event.ts";
import { type Ask, questionFrom } from "../questions.ts";
import type { OpenRun } from "./state.ts";

export interface OpenQuestion {
  /** Null for a question of the run's own. */
  lane: string | null;
  question: Question;
}

export function raise(state: OpenRun, ask: Ask): RunEvent {
  return { type: "question-raised", question: questionFrom(`run/${state.questions + 1}`, ask) };
}

export function openQuestions(state: OpenRun): OpenQuestion[] {
  const ofLanes = state.tasks
    .filter((task) => task.status === "open")
    .flatMap((task) => task.lanes.filter((lane) => task.winner === null || task.winner === lane.name))
    .flatMap(({ name, outcome, answer }) =>
      outcome?.kind === "asked" && !answer ? [{ lane: name, question: outcome.question }] : [],
    );
  return state.question ? [{ lane: null, question: state.question }, ...ofLanes] : ofLanes;
}

/** The run's own planning, merging and judging wait for any answer but a pick. */
export function isHeld(state: OpenRun): boolean {
  return state.question !== null && state.question.kind !== "pick";
}
