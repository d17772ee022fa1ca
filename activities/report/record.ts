import type { Contract, SignedContract } from "../../schemas/contract.ts";
import type { JournalEntry, LaneEvent, RunEvent } from "../../schemas/event.ts";
import { UserError } from "../../schemas/user-error.ts";
import { replay } from "../../workflows/kernel/machine.ts";
import { apply } from "../../workflows/kernel/run/apply.ts";
import { BLANK_RUN, type RunKernelState } from "../../workflows/kernel/run/state.ts";
import { laneStream, RUN_STREAM, readStream, streamsOf } from "../evidence/journal.ts";
import { runDir } from "../evidence/run.ts";
import { readJsonIfPresent } from "../files.ts";

/** All that is on disk about a run. Every view is a projection of this, and needs no server. */
export interface RunRecord {
  contract: Contract;
  state: RunKernelState;
  own: JournalEntry<RunEvent>[];
  lanes: Map<string, JournalEntry<LaneEvent>[]>;
}

export function blankRecord(id: string): RunRecord {
  const signed = readJsonIfPresent<SignedContract>(runDir(id, "contract.json"));
  if (!signed) throw new UserError(`There is no run ${id}.`, "See `loopforge list`.");
  return { contract: signed.contract, state: BLANK_RUN, own: [], lanes: new Map() };
}

export function readRecord(id: string): RunRecord {
  const record = blankRecord(id);
  extend(
    record,
    streamsOf(id).flatMap((stream) => readStream(id, stream)),
  );
  return record;
}

/** Takes in more entries, which must follow the ones that it has. */
export function extend(record: RunRecord, entries: JournalEntry[]): void {
  const own = entries.filter(({ stream }) => stream === RUN_STREAM) as JournalEntry<RunEvent>[];
  record.state = replay({ apply }, record.state, own);
  for (const entry of entries) {
    const lane = laneOf(entry);
    if (lane === null) record.own.push(entry as JournalEntry<RunEvent>);
    else
      record.lanes
        .set(lane, record.lanes.get(lane) ?? [])
        .get(lane)
        ?.push(entry as JournalEntry<LaneEvent>);
  }
}

export function laneOf({ stream }: JournalEntry): string | null {
  return stream === RUN_STREAM ? null : stream.slice(laneStream("").length);
}

export function allEntries({ own, lanes }: RunRecord): JournalEntry[] {
  return [...own, ...[...lanes.values()].flat()].sort((a, b) => a.at - b.at);
}

export function eventsOf<Event extends { type: string }, Type extends Event["type"]>(
  entries: JournalEntry<Event>[],
  type: Type,
): Extract<Event, { type: Type }>[] {
  return entries
    .map(({ event }) => event)
    .filter((event): event is Extract<Event, { type: Type }> => event.type === type);
}
