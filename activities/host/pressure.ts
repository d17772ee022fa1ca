import { readFileSync } from "node:fs";
import { availableParallelism, freemem, loadavg, totalmem } from "node:os";
import { listIfPresent } from "../files.ts";

export interface Readings {
  loadPerCore: number;
  freeMemory: number;
  hottestCelsius: number;
}

/** What the host is short of, if anything. */
export function hostPressure({ loadPerCore, freeMemory, hottestCelsius }: Readings = readings()): string | null {
  if (hottestCelsius >= 95) return "thermal";
  if (freeMemory < 0.05) return "memory";
  return loadPerCore > 16 ? "CPU" : null;
}

function readings(): Readings {
  const zones = listIfPresent("/sys/class/thermal").filter((name) => name.startsWith("thermal_zone"));
  return {
    loadPerCore: (loadavg()[0] ?? 0) / availableParallelism(),
    // Elsewhere the figure leaves out the caches that the system would give up.
    freeMemory: process.platform === "linux" ? freemem() / totalmem() : 1,
    hottestCelsius: Math.max(0, ...zones.map(celsiusOf)),
  };
}

function celsiusOf(zone: string): number {
  try {
    return Number(readFileSync(`/sys/class/thermal/${zone}/temp`, "utf8")) / 1000;
  } catch {
    // A sensor that is switched off refuses to be read.
    return 0;
  }
}
