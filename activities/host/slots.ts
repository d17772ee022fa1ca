import { type ChildProcess, spawn } from "node:child_process";
import { setTimeout as delay } from "node:timers/promises";
import type { Job } from "../job.ts";
import { programsOnPath } from "../programs.ts";
import { hostPressure } from "./pressure.ts";

/** The gap between a turn and its verification is not worth letting go of the keep-awake lease for. */
const AWAKE_LINGER_MS = 1_000;
/** Work that has waited this long starts anyway, so that pressure from elsewhere cannot starve it. */
const LONGEST_WAIT_MS = 60_000;

/** Each holds the machine awake until its stdin closes, so the lease lapses if the worker dies. */
const INHIBITORS = [
  ["systemd-inhibit", "--what=sleep:idle", "--who=LoopForge", "--why=An agent or a check is working", "cat"],
  ["caffeinate", "-i", "cat"],
];

let working = 0;
let inhibitor: ChildProcess | null = null;
let release: NodeJS.Timeout | undefined;

/** Runs an agent's or a check's work: later if the host is under pressure, and with the host kept awake. */
export async function withSlot<Result>(job: Job, work: () => Promise<Result>): Promise<Result> {
  for (let waitedMs = 0, pauseMs = 250; working > 1 && waitedMs < LONGEST_WAIT_MS; pauseMs *= 1.5) {
    const pressure = hostPressure();
    if (!pressure) break;
    job.progress(`waiting: the host is under ${pressure} pressure`);
    await delay(pauseMs, undefined, { signal: job.signal });
    waitedMs += pauseMs;
  }
  working++;
  clearTimeout(release);
  inhibitor ??= keepAwake();
  try {
    return await work();
  } finally {
    if (--working === 0) release = setTimeout(letSleep, AWAKE_LINGER_MS).unref();
  }
}

/** Ends the keep-awake lease now, unless other work needs it. */
export async function letSleep(): Promise<void> {
  const child = working === 0 ? inhibitor : null;
  if (!child) return;
  inhibitor = null;
  if (child.exitCode !== null || child.signalCode !== null) return;
  child.stdin?.end();
  child.kill();
  await new Promise((ended) => child.once("exit", ended));
}

function keepAwake(): ChildProcess | null {
  const [program, ...args] = INHIBITORS.find(([name = ""]) => programsOnPath(name).length > 0) ?? [];
  if (!program) return null;
  const child = spawn(program, args, { stdio: ["pipe", "ignore", "ignore"] }).on("error", () => {});
  child.stdin.on("error", () => {});
  return child;
}
