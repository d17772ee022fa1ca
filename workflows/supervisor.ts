import { KERNEL, type Machine } from "./kernel/machine.ts";

export interface Timed<Event> {
  at: number;
  event: Event;
}

/** What the supervisor needs of the world: Temporal in a workflow, virtual time in the simulator. */
export interface Runtime<State, Event, Effect> {
  now(): number;
  /** Flushes entries to the journal, after the `from` that it already holds. */
  record(from: number, entries: Timed<Event>[]): Promise<void>;
  /** `settled` never rejects. It gives null when the effect was cancelled and has nothing to report. */
  start(effect: Effect, state: State): { settled: Promise<Event | null>; cancel(): void };
  until(condition: () => boolean): Promise<void>;
  /** While true nothing new is started, and the supervisor returns once all has settled. */
  draining(): boolean;
  /** Sees each state once its journal is flushed. */
  show(state: State, entries: number): void;
}

/** A state with the number of journal entries that it was folded from. */
export interface Position<State> {
  state: State;
  entries: number;
}

interface Supervised {
  kind: string;
  id: string;
  halt?: boolean;
}

/** A guard against a kernel that never stops deciding. A plan at the size limit takes a few thousand. */
const MAX_DECISIONS = 20_000;

/**
 * Starts what is wanted and not running, cancels what is running and no longer wanted, and feeds each settlement
 * back as an event. Messages from outside are pushed onto `inbox`. It returns only when it owns nothing.
 */
export async function supervise<State, Event, Effect extends Supervised>(
  machine: Machine<State, Event, Effect>,
  from: Position<State>,
  inbox: Event[],
  runtime: Runtime<State, Event, Effect>,
): Promise<State> {
  let { state, entries } = from;
  const running = new Map<string, { kind: string; cancel: (() => void) | null }>();
  const settled: string[] = [];

  const start = (effect: Effect): void => {
    const handle = runtime.start(effect, state);
    running.set(effect.id, { kind: effect.kind, cancel: effect.kind === "quiesce" ? null : handle.cancel });
    void handle.settled.then((event) => {
      if (event) inbox.push(event);
      settled.push(effect.id);
    });
  };

  for (;;) {
    for (const id of settled.splice(0)) running.delete(id);
    const step = advance(machine, state, inbox.splice(0), runtime.now());
    state = step.state;
    if (step.entries.length > 0) await runtime.record(entries, step.entries);
    entries += step.entries.length;
    runtime.show(state, entries);
    // Something settled during the flush, so what is wanted may be out of date already.
    if (inbox.length > 0 || settled.length > 0) continue;

    const draining = runtime.draining();
    if (running.size === 0 && (draining || machine.finished(state))) return state;
    const kept = new Set(step.wanted.filter((effect) => !effect.halt).map(({ id }) => id));
    for (const [id, effect] of running) {
      if (kept.has(id)) continue;
      effect.cancel?.();
      effect.cancel = null;
    }
    // Cleanup runs alone, or its receipt would prove nothing.
    const cleaning = [...running.values()].some(({ kind }) => kind === "quiesce");
    for (const effect of draining || cleaning ? [] : step.wanted) {
      if (!running.has(effect.id) && (effect.kind !== "quiesce" || running.size === 0)) start(effect);
    }
    await runtime.until(() => inbox.length > 0 || settled.length > 0);
  }
}

/** Applies what was observed and all that is decided from it. A kernel that throws is told so, and drains. */
function advance<State, Event, Effect>(
  machine: Machine<State, Event, Effect>,
  before: State,
  observed: Event[],
  at: number,
): { state: State; entries: Timed<Event>[]; wanted: Effect[] } {
  let state = before;
  const entries: Timed<Event>[] = [];
  const take = (event: Event): void => {
    state = machine.apply(state, event, at);
    entries.push({ at, event });
  };
  const conclude = (): Effect[] => {
    for (let count = 0; count < MAX_DECISIONS; count++) {
      const decision = machine.decide(state);
      if (!decision) return machine.wanted(state);
      take(decision);
    }
    throw new Error("the kernel kept deciding");
  };
  const queue = [...observed];
  try {
    for (let event = queue.shift(); event; event = queue.shift()) take(event);
    const wanted = conclude();
    return { state, entries, wanted };
  } catch (error) {
    take({ type: "effect-failed", effect: KERNEL, message: (error as Error).message, fault: null } as Event);
    queue.forEach(take);
    const wanted = conclude();
    return { state, entries, wanted };
  }
}
