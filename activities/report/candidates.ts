import { UserError } from "../../schemas/user-error.ts";
import { taskOfLane } from "../../workflows/kernel/run/state.ts";
import { readUnfinished } from "../evidence/unfinished.ts";
import { eventsOf, type RunRecord } from "./record.ts";

/** The lanes of a task, or the one lane with this name. */
export function lanesOf({ state, lanes }: RunRecord, target: string | undefined): string[] {
  const names = state.tasks.flatMap((task) => task.lanes.map(({ name }) => name));
  const chosen = names.filter((name) => target === undefined || name === target || taskOfLane(name) === target);
  if (target !== undefined && chosen.length === 0)
    throw new UserError(
      `The run has no task ${target}.`,
      `Its tasks are ${state.tasks
        .slice(0, 20)
        .map(({ id }) => id)
        .join(", ")}.`,
    );
  return chosen.filter((name) => lanes.has(name));
}

/** What has landed, or else the latest candidate, accepted or not. */
export function latestChange(record: RunRecord, target?: string): { base: string; commit: string } | null {
  const { state, contract, lanes } = record;
  if (target === undefined && state.head && state.landings.length > 0)
    return { base: contract.repository.baseline, commit: state.head };
  const all = lanesOf(record, target);
  const winners = all.filter((name) => state.tasks.some(({ winner }) => winner === name));
  const snapshots = (winners.length > 0 ? winners : all).flatMap((name) => [
    ...eventsOf(lanes.get(name) ?? [], "turn-ended")
      .slice(-1)
      .map(({ receipt }) => receipt),
    ...[readUnfinished(contract.id, name)].filter((each) => each !== null),
  ]);
  return snapshots.sort((a, b) => a.at - b.at).at(-1)?.candidate ?? null;
}
