const TICK_MS = 1_000;
/** A longer gap between two ticks means that the host was frozen or asleep. */
const LONGEST_GAP_MS = 4_000;

/** Measures active time, and calls `onTick` as it passes. */
export function activeClock(firstLimitMs: number, onTick: () => void): { read(): number; stop(): void } {
  let last = performance.now();
  let activeMs = 0;
  const read = (): number => {
    const now = performance.now();
    activeMs += now - last > LONGEST_GAP_MS ? 0 : now - last;
    last = now;
    return Math.round(activeMs);
  };
  const timer = setInterval(onTick, Math.max(20, Math.min(TICK_MS, firstLimitMs / 4)));
  return { read, stop: () => clearInterval(timer) };
}
