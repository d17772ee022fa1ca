import type { Acceptance } from "../../../schemas/decision.ts";
import type { RunEvent } from "../../../schemas/event.ts";
import { isRetired } from "../convergence.ts";
import { EVIDENCE_ORDER } from "../evidence.ts";
import { raise } from "./question.ts";
import { canOpen } from "./schedule.ts";
import { findLane, type OpenRun, type TaskNode, withTask } from "./state.ts";

const RETIRED_EARLIER =
  "An earlier run retired this strategy, after the same failure appeared three times. Change the objective, checks or authority, or pass --again.";

/** Picks the winner of an open task, or abandons it when none of its lanes can go on. */
export function resolveTask(state: OpenRun, task: TaskNode): RunEvent | null {
  if (task.status !== "open" || task.repair) return null;
  if (task.lanes.every((lane) => lane.opening === 0)) {
    const retired = isRetired(state.brief.ledger[task.strategy]);
    return retired ? { type: "task-abandoned", task: task.id, reason: RETIRED_EARLIER, retired: false } : null;
  }
  const lanes = task.lanes.filter((lane) => task.winner === null || lane.name === task.winner);
  const accepted = lanes.flatMap(({ name, outcome }) => (outcome?.kind === "accepted" ? [{ name, ...outcome }] : []));
  const [best] = accepted.toSorted(byEvidence);
  const busy = lanes.some((lane) => lane.order || canOpen(state, task, lane));
  const { pick } = state.brief.policy;
  if (best && (pick === "first" || !busy)) {
    if (pick !== "user" || accepted.length === 1) return { type: "candidate-picked", task: task.id, lane: best.name };
    if (state.question) return null;
    const names = accepted.map(({ name }) => name).join(", ");
    return raise(state, { kind: "pick", summary: `${accepted.length} candidates passed the gate: ${names}.` });
  }
  if (busy || lanes.some(({ outcome }) => outcome?.kind === "asked")) return null;
  const [reason = "It failed."] = lanes.flatMap(({ outcome }) =>
    outcome && "reason" in outcome ? outcome.reason : [],
  );
  const retired = lanes.every(({ outcome }) => outcome?.kind === "retired");
  return { type: "task-abandoned", task: task.id, reason, retired };
}

/** The winner goes to the merge queue, and every other lane is asked to halt. */
export function candidatePicked(state: OpenRun, id: string, winner: string): OpenRun {
  const outcome = findLane(state, winner)?.outcome;
  if (outcome?.kind !== "accepted") return state;
  const { kind: _, ...acceptance } = outcome;
  return withTask(state, id, ({ lanes }) => ({
    status: "ready",
    winner,
    acceptance,
    evidence: acceptance.evidence,
    lanes: lanes.map((lane) => ({ ...lane, halting: lane.order !== null, outcome: null })),
  }));
}

/** Stronger evidence, then more cases gained, then the smaller change. */
function byEvidence(a: Acceptance, b: Acceptance): number {
  const size = ({ candidate }: Acceptance): number => candidate.insertions + candidate.deletions;
  return (
    EVIDENCE_ORDER.indexOf(a.evidence) - EVIDENCE_ORDER.indexOf(b.evidence) || b.gained - a.gained || size(a) - size(b)
  );
}
