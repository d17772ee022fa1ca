// The local service's first process. It keeps Temporal's server and the worker alive, and ends when the worker
// leaves of its own accord. It stays small, so that it is the least likely of the three to die.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { unless } from "../activities/files.ts";
import { takeLock } from "../activities/host/locks.ts";
import { identify, isAlive, type ProcessId } from "../activities/host/processes.ts";
import { ensureTool } from "../activities/host/tools.ts";
import { packageRoot } from "../activities/installation.ts";
import { devServerArguments, freePorts } from "./dev-server.ts";
import { readServiceState, type ServiceState, serviceFile, writeServiceState } from "./service-state.ts";

/** A child that dies this soon did not really start. */
const SHORT_LIFE_MS = 3_000;
/** With the longest pause between them, these outlast an hour with a full disk. */
const MAX_SHORT_LIVES = 720;

if (takeLock(serviceFile("lock"))) await keep();

async function keep(): Promise<void> {
  process.title = "loopforge-service";
  // Its log may be on a full disk.
  process.stderr.on("error", () => {});
  await endEarlierService();
  const temporal = await ensureTool("temporal");
  // A socket's path may have about 100 bytes, which LOOPFORGE_HOME alone can exceed.
  const socket = join(mkdtempSync("/tmp/loopforge-"), "control");
  const children: { temporal?: ChildProcess; worker?: ChildProcess } = {};
  const ending = new AbortController();
  let ports = await freePorts();
  for (const signal of ["SIGTERM", "SIGINT"]) process.once(signal, () => children.worker?.kill() && ending.abort());

  const started = (name: keyof typeof children, child: ChildProcess): ChildProcess => {
    children[name] = child;
    const idOf = (each?: ChildProcess): ProcessId | null => (each?.pid ? identify(each.pid) : null);
    const [address, ui] = [`127.0.0.1:${ports[0]}`, `http://127.0.0.1:${ports[1]}`];
    const state: ServiceState = {
      address,
      ui,
      socket,
      temporal: idOf(children.temporal),
      worker: idOf(children.worker),
    };
    unless("ENOSPC", () => writeServiceState(state));
    return child;
  };
  const server = restarting(ending.signal, async (shortLives) => {
    if (shortLives > 1) {
      // Something else may have taken a port. The worker has the old address, so it starts again too.
      ports = await freePorts();
      children.worker?.kill("SIGKILL");
    }
    const args = devServerArguments(serviceFile("temporal.db"), ...ports);
    const env = { ...process.env, GOMEMLIMIT: "160MiB" };
    await once(started("temporal", spawn(temporal, args, { env, stdio: ["ignore", "ignore", "inherit"] })), "exit");
    return "again";
  });
  const worker = restarting(ending.signal, async () => {
    const args = [join(packageRoot, "dist", "worker.js"), `127.0.0.1:${ports[0]}`, socket];
    const child = spawn(process.execPath, args, { stdio: ["ignore", "inherit", "inherit", "ipc"] });
    const [code] = await once(started("worker", child), "exit");
    return code === 0 ? "done" : "again";
  });

  await Promise.race([server, worker]);
  const done = children.worker?.exitCode === 0;
  ending.abort();
  // What the server has acknowledged is in its write-ahead log, and its own shutdown takes seconds.
  for (const child of Object.values(children)) child.kill("SIGKILL");
  await Promise.all([server, worker]);
  rmSync(dirname(socket), { recursive: true, force: true });
  // If the file stays, as after a reboot, the next command knows that there are runs to carry on.
  if (done) rmSync(serviceFile("state.json"), { force: true });
}

async function restarting(ending: AbortSignal, live: (shortLives: number) => Promise<"again" | "done">): Promise<void> {
  for (let shortLives = 0; shortLives < MAX_SHORT_LIVES && !ending.aborted && existsSync(serviceFile("lock")); ) {
    const born = Date.now();
    if ((await live(shortLives)) === "done") return;
    shortLives = Date.now() - born < SHORT_LIFE_MS ? shortLives + 1 : 0;
    await delay(Math.min(100 * shortLives ** 2, 5_000), undefined, { signal: ending }).catch(() => {});
  }
}

/** A keeper that was killed leaves its children behind, and two servers must never share the database. */
async function endEarlierService(): Promise<void> {
  const earlier = readServiceState();
  if (!earlier) return;
  const left = [earlier.worker, earlier.temporal].filter((id): id is ProcessId => id !== null && isAlive(id));
  for (const { pid } of left) unless("ESRCH", () => process.kill(pid, "SIGKILL"));
  while (left.some(isAlive)) await delay(10);
  rmSync(dirname(earlier.socket), { recursive: true, force: true });
}
