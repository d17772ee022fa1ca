// A watcher's policy: when it looks, and what it does about what it finds.

const [MINUTE, HOUR] = [60_000, 3_600_000];
/** Failed passes in a row before a person is told. */
export const REPORTED_FAILURES = 3;

export interface WatchLimits {
  perPass: number;
  concurrency: number;
  monthlyCapUsd: number;
  lifeMs: number;
  staleMs: number | null;
}

export interface SeenItem {
  /** Of its text. An item whose text changes is considered again. */
  digest: string;
  title: string;
  decision: "take" | "skip" | "escalate";
  run: string | null;
  note: string;
}

/** The durable checkpoint. */
export interface WatcherState {
  version: 1;
  items: Record<string, SeenItem>;
  lastPassAt: number | null;
  lastNewAt: number | null;
  /** Passes in a row that found nothing new, and that failed. */
  quiet: number;
  failures: number;
  trouble: string | null;
}

export const FIRST_STATE: WatcherState = {
  version: 1,
  items: {},
  lastPassAt: null,
  lastNewAt: null,
  quiet: 0,
  failures: 0,
  trouble: null,
};

/** A cron expression is asked for its first time after a given one. */
export type Cadence =
  { kind: "interval"; ms: number } | { kind: "dynamic" } | { kind: "cron"; after(at: number): number };

/** When the next pass is due. It counts from the last pass, so downtime is followed by one pass and never a burst. */
export function passDue(cadence: Cadence, state: WatcherState, addedAt: number): number {
  const { lastPassAt, quiet, failures } = state;
  if (lastPassAt === null) return cadence.kind === "cron" ? cadence.after(addedAt) : addedAt;
  if (cadence.kind === "cron") return cadence.after(lastPassAt + (failures > 0 ? doubled(MINUTE, failures - 1) : 0));
  const paceMs = cadence.kind === "interval" ? cadence.ms : doubled(MINUTE, quiet);
  return lastPassAt + Math.max(paceMs, doubled(paceMs, failures));
}

export interface Sighting {
  items: { id: string; digest: string }[];
  /** False when some of the listing could not be read, so that absence proves nothing. */
  complete: boolean;
}

export interface Load {
  isOpen(run: string): boolean;
  spentUsd: number;
  /** What the watcher's open runs may still spend, and what one more may. */
  promisedUsd: number;
  runBudgetUsd: number;
}

/** Which runs to stop, which items to forget, which to consider, and how many runs may start. */
export function planPass(
  state: WatcherState,
  { items, complete }: Sighting,
  limits: WatchLimits,
  load: Load,
): { stop: string[]; forget: string[]; fresh: string[]; room: number; capped: boolean } {
  const digests = new Map(items.map(({ id, digest }) => [id, digest]));
  const known = new Map(Object.entries(state.items));
  const outdated = [...known].filter(([id, { digest }]) => (digests.has(id) ? digests.get(id) !== digest : complete));
  const stop = outdated.flatMap(([, { run }]) => (run && load.isOpen(run) ? run : []));
  const open = [...known.values()].filter(({ run }) => run && load.isOpen(run)).length - stop.length;
  const fresh = [...digests].filter(([id, digest]) => known.get(id)?.digest !== digest).map(([id]) => id);
  const affordable = Math.max(
    0,
    Math.floor((limits.monthlyCapUsd - load.spentUsd - load.promisedUsd) / load.runBudgetUsd),
  );
  const room = Math.max(0, Math.min(limits.perPass, limits.concurrency - open, affordable));
  return {
    stop,
    forget: outdated.map(([id]) => id),
    fresh,
    room,
    capped: affordable === 0 && open === 0 && fresh.length > 0,
  };
}

export function afterPass(state: WatcherState, outcome: "new" | "quiet" | "failed", at: number): WatcherState {
  const lastNewAt = outcome === "new" ? at : (state.lastNewAt ?? at);
  return {
    ...state,
    lastPassAt: at,
    lastNewAt,
    quiet: outcome === "new" ? 0 : state.quiet + 1,
    failures: outcome === "failed" ? state.failures + 1 : 0,
  };
}

export function isStale({ lastNewAt, lastPassAt }: WatcherState, { staleMs }: WatchLimits): boolean {
  return staleMs !== null && (lastPassAt ?? 0) - (lastNewAt ?? 0) >= staleMs;
}

function doubled(ms: number, times: number): number {
  return Math.min(ms * 2 ** Math.min(times, 30), HOUR);
}
