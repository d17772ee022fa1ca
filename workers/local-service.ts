import { type ChildProcess, spawn } from "node:child_process";
import { closeSync, openSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { makeFolder, readIfPresent } from "../activities/files.ts";
import { lockHolder } from "../activities/host/locks.ts";
import { isAlive } from "../activities/host/processes.ts";
import { ensureTool } from "../activities/host/tools.ts";
import { home, packageRoot } from "../activities/installation.ts";
import { UserError } from "../schemas/user-error.ts";
import { request, type Service, ServiceGone } from "./control-socket.ts";
import { readServiceState, serviceFile } from "./service-state.ts";

// The local service, as a command sees it.

const START_LIMIT_MS = 60_000;
const MAX_LOG_BYTES = 5_000_000;

export function isServiceUp(): boolean {
  return lockHolder(serviceFile("lock")) !== null;
}

/** Starts the service again if it was cut off with work open. */
export function carryOn(): void {
  if (readServiceState() && !isServiceUp()) startKeeper();
}

/** Asks the service, starting it first if it is not up. Any number of commands may do so at once. */
export async function askService<Method extends keyof Service>(
  method: Method,
  args: Parameters<Service[Method]>,
  signal?: AbortSignal,
): Promise<Awaited<ReturnType<Service[Method]>>> {
  let keeper: ChildProcess | undefined;
  let deadline = Date.now() + START_LIMIT_MS;
  for (let tries = 0; ; tries++) {
    const asked = Date.now();
    try {
      return await request(readServiceState()?.socket ?? serviceFile("absent"), method, args, signal);
    } catch (error) {
      signal?.throwIfAborted();
      if (!(error instanceof ServiceGone)) throw error;
      if (method === "attend" && Date.now() - asked > 1_000) deadline = Date.now() + START_LIMIT_MS;
      if (Date.now() > deadline) throw notStarting(error.message);
    }
    if (!isServiceUp() && (!keeper || keeper.exitCode !== null || keeper.signalCode !== null)) {
      await ensureTool("temporal", (line) => console.error(line));
      deadline = keeper ? deadline : Date.now() + START_LIMIT_MS;
      keeper = startKeeper();
    }
    await delay(Math.min(10 + tries / 2, 500), undefined, { signal });
  }
}

/** Starts a keeper that outlives this process and its terminal. If one is there already, the new one just exits. */
export function startKeeper(): ChildProcess {
  const cwd = makeFolder(home("service"));
  const path = serviceFile("service.log");
  const log = openSync(path, (statSync(path, { throwIfNoEntry: false })?.size ?? 0) > MAX_LOG_BYTES ? "w" : "a", 0o600);
  // The service has a working folder of its own.
  const paths = Object.entries(process.env).filter(
    ([name, value]) => value && /^LOOPFORGE_(TEMPORAL|BWRAP|SOCAT|KEY)$/.test(name),
  );
  const env = {
    ...process.env,
    ...Object.fromEntries(paths.map(([name, value = ""]) => [name, resolve(value)])),
    LOOPFORGE_HOME: home(),
  };
  const program = join(packageRoot, "dist", "keeper.js");
  const keeper = spawn(process.execPath, [program], { cwd, env, detached: true, stdio: ["ignore", log, log] });
  closeSync(log);
  keeper.unref();
  return keeper;
}

/** Pauses the running runs and waits until the service is gone. Gives their ids, or null if it was not up. */
export async function endService(): Promise<string[] | null> {
  const state = readServiceState();
  if (!isServiceUp() && !state) return null;
  const paused = await askService("down", []);
  const keeper = lockHolder(serviceFile("lock"));
  for (let tries = 0; keeper && isAlive(keeper); tries++) await delay(Math.min(5 + tries, 200));
  return paused;
}

function notStarting(message: string): UserError {
  const path = serviceFile("service.log");
  const last = message || readIfPresent(path)?.trim().split("\n").at(-1) || "it printed nothing";
  return new UserError(
    `The local service does not answer: ${last}`,
    `See ${path}, and run \`loopforge doctor\`. If Temporal's database is damaged, delete ${serviceFile("temporal.db")}*: runs go on from their journals.`,
  );
}
