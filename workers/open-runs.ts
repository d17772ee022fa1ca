import { setTimeout as delay } from "node:timers/promises";
import type { Client } from "@temporalio/client";
import { type Engine, workflowIdOf } from "../activities/engine.ts";
import { loadRun } from "../activities/evidence/run.ts";
import { readSummary } from "../activities/report/summary.ts";
import { isEnding } from "../workflows/kernel/run/state.ts";

/** Restarts of a workflow that keeps closing while its journal says that the run is open. */
const MAX_REVIVALS = 50;

/** Attends each open run until its journal says that it has ended, restarting its workflow whenever that is gone. */
export class OpenRuns {
  readonly #attended = new Map<string, Promise<void>>();
  readonly #client: Client;
  readonly #engine: Engine;
  readonly #onChange: () => void;

  constructor(client: Client, engine: Engine, onChange: () => void) {
    this.#client = client;
    this.#engine = engine;
    this.#onChange = onChange;
  }

  get ids(): string[] {
    return [...this.#attended.keys()];
  }

  attend(id: string): Promise<void> {
    const known = this.#attended.get(id);
    if (known) return known;
    const attending = this.#untilEnded(id).finally(() => {
      this.#attended.delete(id);
      this.#onChange();
    });
    attending.catch((error: Error) => console.error(`Run ${id}: ${error.message}`));
    this.#attended.set(id, attending);
    this.#onChange();
    return attending;
  }

  async #untilEnded(id: string): Promise<void> {
    const handle = this.#client.workflow.getHandle(workflowIdOf(loadRun(id)));
    for (let revivals = 0; ; revivals++) {
      const trouble = await handle.result().then(
        () => null,
        (error: Error) => error,
      );
      if (isEnding(readSummary(id).state)) return;
      if (revivals === MAX_REVIVALS) throw new Error(`its workflow keeps closing: ${trouble?.cause ?? trouble}`);
      await delay(Math.min(200 * revivals, 5_000));
      await this.#engine.revive(id).catch(() => {});
    }
  }
}
