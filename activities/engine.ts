import type { Control } from "../schemas/decision.ts";
import type { Run } from "./evidence/run.ts";

/** What sets runs going: the local service, or a cluster. Its answers show in the journal. */
export interface Engine {
  /** Starts a frozen run. Starting it twice is harmless. */
  start(id: string): Promise<void>;
  /** Sends a control. A run with no open workflow is first restarted from its journal. */
  signal(id: string, action: Control["action"], token?: string): Promise<void>;
  /** Makes sure that an open run has a workflow. One that was terminated is restarted only to stop cleanly. */
  revive(id: string): Promise<void>;
  /** Makes a watcher's workflow look at its stored state again, starting it if need be. `trigger` asks for a pass now. */
  watch(name: string, action: "refresh" | "trigger"): Promise<void>;
}

/** The name of the run's branch, which holds its objective's first words and its id. */
export function workflowIdOf({ contract }: Run): string {
  return contract.branch.replace(/^loopforge\//, "");
}
