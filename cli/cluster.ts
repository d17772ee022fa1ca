import { setTimeout as delay } from "node:timers/promises";
import { workflowIdOf } from "../activities/engine.ts";
import { loadRun } from "../activities/evidence/run.ts";
import { receiveJournals } from "../activities/hub/exchange.ts";
import { readSummary } from "../activities/report/summary.ts";
import { connectToCluster, temporalEngine } from "../activities/temporal/client.ts";
import { UserError } from "../schemas/user-error.ts";
import { isEnding } from "../workflows/kernel/run/state.ts";
import type { Connection } from "./connect.ts";
import { requireHub } from "./fleet.ts";

const [SHORTEST_PAUSE_MS, LONGEST_PAUSE_MS] = [150, 3_000];

export async function connectCluster(): Promise<Connection> {
  requireHub();
  const client = await connectToCluster();
  const engine = temporalEngine(client);
  const closing = async (id: string, signal: AbortSignal): Promise<void> => {
    const handle = client.workflow.getHandle(workflowIdOf(loadRun(id)));
    for (let revivals = 0; ; revivals++) {
      const trouble: Error | null = await client.connection
        .withAbortSignal(signal, () => handle.result())
        .then(
          () => null,
          (error) => error,
        );
      signal.throwIfAborted();
      await receiveJournals(`${id}/`);
      if (isEnding(readSummary(id).state)) return;
      if (trouble?.name === "WorkflowFailedError" && /signed|no run|cannot go on/.test(`${trouble.cause}`)) {
        throw new UserError(
          `A worker refused run ${id}: ${(trouble.cause as Error).message}`,
          "Give every machine the same LOOPFORGE_KEY and LOOPFORGE_HUB.",
        );
      }
      await delay(Math.min(200 * revivals, 5_000), undefined, { signal });
      await engine.revive(id).catch(() => {});
    }
  };
  return {
    ...engine,
    attend: (id, signal) => Promise.race([closing(id, signal), fetching(id, signal)]),
    close: () => client.connection.close(),
  };
}

/** The hub cannot call back, so it is asked: often while the journal grows, and less and less while it does not. */
async function fetching(id: string, signal: AbortSignal): Promise<void> {
  for (let pauseMs = SHORTEST_PAUSE_MS; ; ) {
    await delay(pauseMs, undefined, { signal });
    const grew = await receiveJournals(`${id}/`).catch(() => false);
    pauseMs = grew ? SHORTEST_PAUSE_MS : Math.min(pauseMs * 1.3, LONGEST_PAUSE_MS);
  }
}
