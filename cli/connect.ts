import { randomUUID } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import type { Engine } from "../activities/engine.ts";
import { journalChanges } from "../activities/evidence/follow.ts";
import { proveControl } from "../activities/evidence/proof.ts";
import { onCluster } from "../activities/installation.ts";
import { blankRecord, extend } from "../activities/report/record.ts";
import type { Control } from "../schemas/decision.ts";
import type { JournalEntry } from "../schemas/event.ts";
import { UserError } from "../schemas/user-error.ts";
import { askService } from "../workers/local-service.ts";

/** The local service or a cluster, as a command uses it. */
export interface Connection extends Engine {
  /** Keeps the run's journal on this machine growing until `signal` aborts. It rejects if the run cannot go on. */
  attend(id: string, signal: AbortSignal): Promise<void>;
  close(): Promise<void>;
}

export async function withConnection<Result>(use: (connection: Connection) => Promise<Result>): Promise<Result> {
  const connection = onCluster() ? await (await import("./cluster.ts")).connectCluster() : LOCAL;
  try {
    return await use(connection);
  } finally {
    await connection.close();
  }
}

const LOCAL: Connection = {
  start: (id) => askService("start", [id]),
  signal: (id, action, token) => askService("signal", [id, action, token]),
  revive: (id) => askService("revive", [id]),
  watch: (name, action) => askService("watch", [name, action]),
  attend: (id, signal) => askService("attend", [id], signal),
  close: async () => {},
};

/** Hands each part of a run's journal to `take`, from the start, until it says that it has seen enough. */
export async function followJournal(
  connection: Connection,
  id: string,
  take: (entries: JournalEntry[]) => boolean,
  stop?: AbortSignal,
): Promise<void> {
  const done = new AbortController();
  let attending = false;
  let trouble: unknown;
  const signal = stop ? AbortSignal.any([stop, done.signal]) : done.signal;
  try {
    for await (const entries of journalChanges(id, signal)) {
      if (take(entries)) return;
      if (attending) continue;
      attending = true;
      // The journal's last entry is written before the run closes, and is only a moment behind here.
      connection
        .attend(id, signal)
        .then(() => delay(2_000, undefined, { signal }))
        .catch((error) => (trouble = signal.aborted ? null : error))
        .finally(() => done.abort());
    }
    if (trouble) throw trouble;
  } finally {
    done.abort();
  }
}

export function controlOf(action: Control["action"], parts: Partial<Control> = {}): Control {
  return { id: randomUUID(), action, target: null, question: null, text: null, budget: null, ...parts };
}

/** Returns once the control has taken effect: with `settles`, once the run is quiescent. */
export async function sendControl(
  connection: Connection,
  id: string,
  control: Control,
  settles: boolean,
): Promise<void> {
  await connection.signal(id, control.action, proveControl(id, control));
  let accepted = false;
  const record = blankRecord(id);
  await followJournal(connection, id, (entries) => {
    for (const { event } of entries) {
      if (event.type === "control-refused" && event.id === control.id)
        throw new UserError(event.reason, `See \`loopforge status ${id}\`.`);
      if (event.type === "control-accepted") accepted ||= event.control.id === control.id;
    }
    extend(record, entries);
    return accepted && (!settles || record.state.shown);
  });
}
