import { CronExpressionParser } from "cron-parser";
import { type Cadence, passDue, type WatcherState } from "../../workflows/kernel/watch.ts";
import { durationMs } from "../settings/text.ts";
import type { Watcher } from "./store.ts";

/** Throws if `every` is none of the three kinds, or the time zone is unknown. */
export function cadenceOf({ every, timezone }: Pick<Watcher, "every" | "timezone">): Cadence {
  if (every.trim().toLowerCase() === "dynamic") return { kind: "dynamic" };
  if (/^([\d.]+ *[a-z]+ *)+$/i.test(every) && durationMs(every) >= 1_000)
    return { kind: "interval", ms: durationMs(every) };
  if (!/^@\w+$|^(\S+\s+){4,5}\S+$/.test(every.trim()))
    throw new Error("it is not an interval of a second or more, five cron fields, or `dynamic`");
  const after = (at: number): number =>
    CronExpressionParser.parse(every, { currentDate: new Date(at), tz: timezone ?? undefined })
      .next()
      .getTime();
  after(0);
  return { kind: "cron", after };
}

export function nextPassAt(watcher: Watcher, state: WatcherState, now: number): number {
  return Math.max(now, passDue(cadenceOf(watcher), state, watcher.addedAt));
}
