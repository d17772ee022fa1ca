import type { Question } from "../../schemas/decision.ts";
import type { Fault } from "../../schemas/observation.ts";

/** A question before it has its id. */
export type Ask = Pick<Question, "kind" | "summary"> & Partial<Omit<Question, "id">>;

export function questionFrom(id: string, ask: Ask): Question {
  return { id, claim: null, candidate: null, hosts: [], ...ask };
}

/** Whether the question only asks a person to put something right, so that `resume` answers it too. */
export function asksForRepair(question: Question): boolean {
  return question.kind === "login" || question.kind === "fault";
}

export function faultQuestion(failure: { message: string; fault: Fault | null }): Ask {
  const { fault, message } = failure;
  return { kind: "fault", summary: fault ? `${fault.cause} ${fault.fix}` : `Work could not go on: ${message}` };
}

export const NO_EVIDENCE: Ask = {
  kind: "evidence",
  summary:
    "The checks pass, but nothing independent speaks for the objective: no pinned or held-out check went from red to green, and no review counts alone.",
};
