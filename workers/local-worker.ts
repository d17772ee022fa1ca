// The local service's worker. The keeper starts it with Temporal's address and the control socket's path.
import { existsSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { Client } from "@temporalio/client";
import { NativeConnection } from "@temporalio/worker";
import type { Engine } from "../activities/engine.ts";
import { journalChanges } from "../activities/evidence/follow.ts";
import { prune, RETENTION_MS } from "../activities/evidence/retention.ts";
import { createFile } from "../activities/files.ts";
import { listRuns } from "../activities/report/runs.ts";
import { readSummary } from "../activities/report/summary.ts";
import { registerSearchAttributes, temporalEngine } from "../activities/temporal/client.ts";
import { endJobs } from "../activities/temporal/jobs.ts";
import { serveWatchers } from "../activities/temporal/watchers.ts";
import { activeWatchers } from "../activities/watchers/store.ts";
import { isEnding } from "../workflows/kernel/run/state.ts";
import { serve } from "./control-socket.ts";
import { startKeeper } from "./local-service.ts";
import { OpenRuns } from "./open-runs.ts";
import { serviceFile } from "./service-state.ts";
import { installRuntime, sweepAfterDeadWorkers, workflowWorker } from "./temporal-worker.ts";

const IDLE_MS = Number(process.env.LOOPFORGE_IDLE_MS) || 30_000;
const RETENTION_DAYS = 3_650;
const NAMESPACE = "default";
/** Exit codes, for the keeper. */
const [DONE, RESTART] = [0, 1];

const [address = "", socket = ""] = process.argv.slice(2);
process.title = "loopforge-worker";
for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});
// Being told to exit is not a user's stop: the runs stay open, and go on with the next worker.
process.once("SIGTERM", () => leave(RESTART));
process.once("disconnect", () =>
  setTimeout(() => (existsSync(serviceFile("lock")) ? startKeeper() : leave(DONE)), 1_000),
);

installRuntime();
const [connection] = await Promise.all([connectWhenReady(), sweepAfterDeadWorkers()]);
const client = new Client({ connection, namespace: NAMESPACE });
const [worker] = await Promise.all([workflowWorker(connection, NAMESPACE), prepareNamespace()]);
const engine = temporalEngine(client);
const open = new OpenRuns(client, engine, leaveWhenIdle);
const attending: Engine = {
  start: (id) => attended(id, engine.start(id)),
  signal: (id, action, token) => attended(id, engine.signal(id, action, token)),
  revive: async (id) => void open.attend(id),
  watch: (name, action) => engine.watch(name, action).finally(leaveWhenIdle),
};
serveWatchers(attending, leaveWhenIdle);
let lingerUntil = 0;
let idleTimer: NodeJS.Timeout | undefined;

worker.run().catch((error: Error) => {
  console.error(error);
  return leave(RESTART);
});
await serve(socket, {
  ...attending,
  attend: (id) => open.attend(id),
  async linger(ms) {
    lingerUntil = Math.max(lingerUntil, Date.now() + ms);
    leaveWhenIdle();
  },
  async down() {
    const running = open.ids.filter((id) => readSummary(id).state === "running");
    await Promise.all(running.map(pause));
    setTimeout(() => leave(DONE), 10);
    return running;
  },
});
for (const { id, state } of listRuns({})) if (!isEnding(state)) void open.attend(id);
for (const { name } of activeWatchers()) engine.watch(name, "refresh").catch((error) => console.error(error));
leaveWhenIdle();
if (createFile(serviceFile(`pruned/${new Date().toISOString().slice(0, 10)}`), "")) {
  prune({ olderThanMs: RETENTION_MS, undelivered: false, dryRun: false }).catch((error) => console.error(error));
}

async function attended(id: string, request: Promise<void>): Promise<void> {
  clearTimeout(idleTimer);
  await request.then(() => void open.attend(id)).finally(leaveWhenIdle);
}

async function pause(id: string): Promise<void> {
  await engine.signal(id, "pause");
  for await (const _ of journalChanges(id, AbortSignal.timeout(60_000)))
    if (readSummary(id).state !== "running") return;
}

function leaveWhenIdle(): void {
  clearTimeout(idleTimer);
  if (open.ids.length === 0 && activeWatchers().length === 0)
    idleTimer = setTimeout(() => leave(DONE), Math.max(IDLE_MS, lingerUntil - Date.now()));
}

async function leave(code: number): Promise<never> {
  await endJobs(() => true);
  process.exit(code);
}

async function connectWhenReady(): Promise<NativeConnection> {
  for (let tries = 1; ; tries++) {
    try {
      return await NativeConnection.connect({ address });
    } catch (error) {
      if (tries === 100) throw error;
      await delay(10 * tries);
    }
  }
}

/** The server answers a moment before its namespace exists. */
async function prepareNamespace(): Promise<void> {
  for (let tries = 1; ; tries++) {
    try {
      if (!(await registerSearchAttributes(client))) return;
      const config = { workflowExecutionRetentionTtl: { seconds: RETENTION_DAYS * 86_400 } };
      await client.workflowService.updateNamespace({ namespace: NAMESPACE, config } as never);
      return;
    } catch (error) {
      if (tries === 50) throw error;
      await delay(10 * tries);
    }
  }
}
