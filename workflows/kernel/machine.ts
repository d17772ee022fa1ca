/** A policy: pure functions over plain JSON. Time and ids arrive in events. */
export interface Machine<State, Event, Effect> {
  /** Folds one event in. It takes no decision, so an old journal reads the same under new policy. */
  apply(state: State, event: Event, at: number): State;
  /** The next decision, which is journalled and applied like an observation. Null when there is none to take. */
  decide(state: State): Event | null;
  /** Everything that should be running now. */
  wanted(state: State): Effect[];
  finished(state: State): boolean;
}

/** The `effect` of the `effect-failed` event that reports an exception in the kernel itself. */
export const KERNEL = "kernel";

export function replay<State, Event>(
  machine: Pick<Machine<State, Event, unknown>, "apply">,
  blank: State,
  entries: { at: number; event: Event }[],
): State {
  return entries.reduce((state, { event, at }) => machine.apply(state, event, at), blank);
}
