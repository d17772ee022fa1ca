import type { WorkItem } from "../../schemas/connector.ts";
import type { Run } from "../evidence/run.ts";

// A source gives a `Listing`. A sink is given a `Notice`, and says what it did.

export interface Listing {
  items: WorkItem[];
  /** What could not be read. The other items still count. */
  flaws: string[];
}

/** What a sink is told. A command and a webhook get it as JSON. */
export interface Notice {
  /** The same if the notice is sent again. */
  key: string;
  run: string | null;
  watcher: string | null;
  state: string;
  title: string;
  reason: string;
  branch: string | null;
  repository: string;
}

export interface SinkContext {
  env: Record<string, string>;
  cwd: string;
  signal: AbortSignal;
  /** Null for a watcher's own notice. */
  run: Run | null;
}

/** Null when the sink has nothing to do for this notice. */
export type Told = { detail: string; url?: string } | null;
