import { type ChildProcess, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { closeSync, openSync } from "node:fs";
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { setTimeout as delay } from "node:timers/promises";
import {
  endTree,
  identify,
  MARK_VARIABLE,
  type OwnedTree,
  recordTree,
  signalProcess,
  TERM_GRACE_MS,
  thisProcess,
} from "../host/processes.ts";
import { bubblewrapLaunch } from "./bubblewrap.ts";
import { activeClock } from "./clock.ts";
import { secretsOf } from "./environment.ts";
import { sandboxKind } from "./kind.ts";
import { OutputLog } from "./output.ts";
import { openGateway } from "./proxy.ts";
import type { Launch, SandboxRequest, SandboxResult } from "./request.ts";
import { unmountedLaunch } from "./unmounted.ts";

/** How long a process that has given its result may take to exit. */
const LINGER_MS = 3_000;

/** Runs one command confined. Every maker, reviewer, check, probe and capture goes through here. */
export async function runSandboxed(request: SandboxRequest): Promise<SandboxResult> {
  const { confinement, network, job } = request;
  job.signal.throwIfAborted();
  const kind = sandboxKind(confinement.mode);
  const proxied = network !== undefined && kind !== "none";
  const gateway = proxied ? await openGateway(network, confinement.env, kind === "bubblewrap") : null;
  let launch: Launch | undefined;
  try {
    launch = await (kind === "bubblewrap"
      ? bubblewrapLaunch(request, gateway)
      : unmountedLaunch(request, gateway, kind === "seatbelt"));
    const result = await attend(request, launch, kind === "bubblewrap");
    job.signal.throwIfAborted();
    return { ...result, refusedHosts: [...(gateway?.refused ?? [])] };
  } finally {
    await Promise.all([gateway?.close(), launch?.dispose()]);
  }
}

interface Started {
  child: ChildProcess;
  /** Ends every process, gently first. */
  end(): Promise<void>;
}

async function attend(
  request: SandboxRequest,
  launch: Launch,
  namespaced: boolean,
): Promise<Omit<SandboxResult, "refusedHosts">> {
  const { job, timeoutMs, idleMs = Infinity, onOutput } = request;
  const log = new OutputLog(request.log, secretsOf(request.confinement, request.secrets));
  const { child, end } = namespaced ? startNamespaced(launch) : startInLedger(launch, job.owner);
  let ending: SandboxResult["ending"] = "exited";
  let ended: Promise<void> | undefined;
  const cutOff = (why: SandboxResult["ending"]): void => {
    if (!ended) ending = why;
    ended ??= end();
  };
  let [heardAt, finishedAt, complaint] = [0, Infinity, ""];
  const clock = activeClock(Math.min(timeoutMs, idleMs), () => {
    const now = clock.read();
    if (now - finishedAt > LINGER_MS) cutOff("finished");
    else if (now > timeoutMs || log.trouble) cutOff("timeout");
    else if (now - heardAt > idleMs) cutOff("idle");
  });
  const onAbort = (): void => cutOff("finished");
  job.signal.addEventListener("abort", onAbort);
  if (job.signal.aborted) onAbort();

  const drained = (["stdout", "stderr"] as const).map((from) => {
    const stream = (child[from] as Readable).on("data", () => (heardAt = clock.read()));
    return log.drain(stream, (lines) => {
      if (from === "stderr") complaint ||= lines();
      if (onOutput?.(lines(), from) === "finished") finishedAt = Math.min(finishedAt, heardAt);
    });
  });
  child.stdin?.on("error", () => {}).end(request.stdin ?? "");
  try {
    const code = await new Promise<number | null>((exited, failed) => child.on("exit", exited).on("error", failed));
    const [exitCode, activeMs] = [ended ? null : (code ?? 128), clock.read()];
    ended ??= end();
    await ended;
    // A process that escaped the ledger may still hold a pipe.
    if (!namespaced) await Promise.race([Promise.all(drained), delay(500, undefined, { ref: false })]);
    if (!namespaced) for (const stream of [child.stdout, child.stderr]) stream?.destroy();
    await Promise.all(drained);
    if (log.trouble) throw log.trouble;
    if (namespaced && exitCode === 1 && /^bwrap: [^\n]*\n$/.test(complaint) && activeMs < 2_000) {
      throw new Error(`The sandbox could not be set up. ${complaint.trim()}`);
    }
    return { ending, exitCode, activeMs };
  } finally {
    clock.stop();
    job.signal.removeEventListener("abort", onAbort);
    log.close();
  }
}

function startNamespaced({ argv: [file = "", ...args], cwd, env, inputs }: Launch): Started {
  const files = inputs.map((path) => openSync(path, "r"));
  const child = spawn(file, args, { cwd, env, detached: true, stdio: ["pipe", "pipe", "pipe", "pipe", ...files] });
  files.forEach(closeSync);
  const info = text(child.stdio[3] as Readable).catch(() => "");
  const exited = new Promise<boolean>((done) => child.on("exit", () => done(true)));
  const running = (): boolean => child.exitCode === null && child.signalCode === null;
  return {
    child,
    async end() {
      const first = running() ? Number(/"child-pid": (\d+)/.exec(await info)?.[1]) : 0;
      if (!first || !running()) return;
      signalProcess(-first, "SIGTERM");
      if (!(await Promise.race([exited, delay(TERM_GRACE_MS, false, { ref: false })]))) signalProcess(first, "SIGKILL");
    },
  };
}

function startInLedger({ argv: [file = "", ...args], cwd, env }: Launch, owner: string): Started {
  const tree: OwnedTree = { owner, mark: randomUUID(), keeper: thisProcess(), leader: null };
  recordTree(tree);
  const child = spawn(file, args, { cwd, env: { ...env, [MARK_VARIABLE]: tree.mark }, detached: true });
  tree.leader = child.pid ? identify(child.pid) : null;
  recordTree(tree);
  return {
    child,
    async end() {
      // The group's number is still ours at the moment that its leader has exited, and it may hold unmarked members.
      if (child.pid && child.exitCode !== null) signalProcess(-child.pid, "SIGKILL");
      await endTree(tree);
    },
  };
}
