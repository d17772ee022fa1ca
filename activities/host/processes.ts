import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync, rmSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { listIfPresent, readJsonIfPresent, replaceFile } from "../files.ts";
import { home } from "../installation.ts";

// Where there is no PID namespace, a ledger says which processes are ours. Nothing else is ever signalled.

/** A number alone is not enough, since the system reuses it. */
export interface ProcessId {
  pid: number;
  started: string;
}

/** A process tree: its leader's session, its descendants, and whatever inherited its mark. */
export interface OwnedTree {
  owner: string;
  mark: string;
  keeper: ProcessId;
  leader: ProcessId | null;
}

export const MARK_VARIABLE = "LOOPFORGE_PROCESS";
export const TERM_GRACE_MS = 2_000;
const KILL_GRACE_MS = 2_000;

interface Row extends ProcessId {
  parent: number;
  group: number;
}

export function identify(pid: number): ProcessId | null {
  const [row] = process.platform === "linux" ? linuxRows([pid]) : psRows(["-p", String(pid)]);
  return row ? { pid, started: row.started } : null;
}

export function isAlive({ pid, started }: ProcessId): boolean {
  return identify(pid)?.started === started;
}

export function thisProcess(): ProcessId {
  return identify(process.pid) as ProcessId;
}

export function recordTree(tree: OwnedTree): void {
  replaceFile(home("processes", `${tree.mark}.json`), JSON.stringify(tree));
}

/** Asks a tree to end, then kills it. Gives the processes that are still there. */
export async function endTree(tree: OwnedTree): Promise<number[]> {
  const began = Date.now();
  const seen = new Map<number, string>();
  for (let round = 0; ; round++) {
    const members = membersOf(tree, seen);
    if (members.length === 0) rmSync(home("processes", `${tree.mark}.json`), { force: true });
    const waitedMs = Date.now() - began;
    if (members.length === 0 || waitedMs > TERM_GRACE_MS + KILL_GRACE_MS) return members.map(({ pid }) => pid);
    for (const { pid, started } of members) {
      if (waitedMs > TERM_GRACE_MS) signalProcess(pid, "SIGKILL");
      else if (!seen.has(pid)) signalProcess(pid, "SIGTERM");
      seen.set(pid, started);
    }
    await delay(Math.min(5 * 2 ** round, 100));
  }
}

/** Ends the trees of an owner (a prefix, if it ends in `/`), or with none those of dead workers. Names what is left. */
export async function sweepProcesses(owner?: string): Promise<string[]> {
  const trees = listIfPresent(home("processes"))
    .filter((file) => file.endsWith(".json"))
    .flatMap((file) => readJsonIfPresent<OwnedTree>(home("processes", file)) ?? [])
    .filter((tree) => (owner === undefined ? !isAlive(tree.keeper) : isOwnedBy(tree.owner, owner)));
  return (await Promise.all(trees.map(endTree))).flat().map((pid) => `process ${pid}`);
}

export function isOwnedBy(holder: string, owner: string): boolean {
  return owner.endsWith("/") ? holder.startsWith(owner) : holder === owner;
}

export function signalProcess(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(pid, signal);
  } catch {
    // It has gone already, or it is out of reach and will be reported as left.
  }
}

function membersOf({ mark, leader }: OwnedTree, seen: Map<number, string>): Row[] {
  const linux = process.platform === "linux";
  const rows = linux ? linuxRows(readdirSync("/proc").map(Number).filter(Number.isInteger)) : psRows(["-ax"]);
  const marked = linux ? (pid: number): boolean => procFile(pid, "environ").includes(mark) : psMarked(mark);
  // Once the leader has gone its number may be a stranger's, so the group counts only while it lives.
  const group = leader && isAlive(leader) ? leader.pid : null;
  const members = new Set(
    rows.filter((row) => row.group === group || seen.get(row.pid) === row.started || marked(row.pid)),
  );
  for (const { pid } of members) for (const row of rows) if (row.parent === pid) members.add(row);
  return [...members].filter(({ pid }) => pid !== process.pid);
}

let boot: string | undefined;

function bootId(): string {
  boot ??= process.platform === "linux" ? readFileSync("/proc/sys/kernel/random/boot_id", "utf8").slice(0, 8) : "";
  return boot;
}

function linuxRows(pids: number[]): Row[] {
  return pids.flatMap((pid) => {
    const stat = procFile(pid, "stat");
    const [state = "Z", parent, group, ...rest] = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    if (stat === "" || state === "Z") return [];
    return { pid, parent: Number(parent), group: Number(group), started: `${bootId()}-${rest[16]}` };
  });
}

function procFile(pid: number, name: string): string {
  try {
    return readFileSync(`/proc/${pid}/${name}`, "latin1");
  } catch {
    return "";
  }
}

function psRows(selection: string[]): Row[] {
  return ps([...selection, "-o", "pid=,ppid=,pgid=,state=,lstart="]).flatMap((line) => {
    const [pid, parent, group, state, ...started] = line.trim().split(/\s+/);
    if (!state || state.startsWith("Z")) return [];
    return { pid: Number(pid), parent: Number(parent), group: Number(group), started: started.join(" ") };
  });
}

function psMarked(mark: string): (pid: number) => boolean {
  const lines = ps(["-axEww", "-o", "pid=,command="]).filter((line) => line.includes(mark));
  return (pid) => lines.some((line) => Number.parseInt(line, 10) === pid);
}

function ps(args: string[]): string[] {
  return spawnSync("/bin/ps", args, { encoding: "utf8", maxBuffer: 2 ** 28 }).stdout.split("\n");
}
