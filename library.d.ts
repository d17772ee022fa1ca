/** A run, as `loopforge status --json` prints it. */
export interface RunStatus {
  id: string;
  state: "running" | "waiting" | "paused" | "completed" | "abandoned" | "stopped" | "cleanup-failed";
  reason: string;
  attempts: number;
  branch: string | null;
  tasks: { id: string; state: string; attempts: number }[];
}

export interface StartRunOptions {
  objective: string;
  /** A folder of the repository. Default: the current one. */
  cwd?: string;
  /** The keys of `loopforge.yaml`, which win over the file's. */
  settings?: Record<string, unknown>;
  dirty?: "include" | "ignore";
  again?: boolean;
}

/** Starts a run that outlives this process. Bad input throws an error whose `fix` names the next step. */
export function startRun(options: StartRunOptions): Promise<RunStatus>;

/** Resolves when the run has ended, is paused or needs a person. Aborting leaves the run going. */
export function watchRun(
  id: string,
  options?: { onChange?(status: RunStatus): void; signal?: AbortSignal },
): Promise<RunStatus>;
