import type { Preset } from "../../schemas/preset.ts";
import type { Job } from "../job.ts";

/** What holds for every sandbox of one run or watcher. */
export interface Confinement {
  mode: "auto" | "none";
  /** The path of the user's checkout, which is masked: the tree appears there on Linux. */
  checkout: string;
  /** Where the command starts, relative to the tree. */
  subfolder: string;
  /** Values to choose from. Only the base list, the presets' names and `envNames` get through. */
  env: Record<string, string>;
  envNames: string[];
  read: string[];
  presets: Preset[];
  /** Host paths that stay masked even inside something that is shown. */
  masked: string[];
}

/** A folder or file shown copy-on-write. */
export interface Layer {
  /** Relative to the tree, or absolute. */
  path: string;
  /** Host paths, lowest first. With none it starts as an empty folder. A file has exactly one. */
  sources: string[];
  /** A host folder that keeps what is written, and can be the top source of a later layer. */
  keepIn?: string;
}

/** A host file or folder to show, at the path `at` inside. */
export interface Share {
  path: string;
  access: "read" | "write";
  at: string;
}

export interface SandboxRequest {
  confinement: Confinement;
  job: Job;
  argv: string[];
  /** A host folder. With `throwaway`, writes succeed and are dropped, or go to `keepIn` for the caller to read. */
  tree: { dir: string; access: "write" | "read" | "throwaway"; keepIn?: string };
  layers?: Layer[];
  shares?: Share[];
  /** Values that are masked in the output, besides those of `envNames`. */
  secrets?: string[];
  /** Set on top of the allow-listed environment. */
  env?: Record<string, string>;
  /** Hosts, `*.domain` patterns and `host:port` pairs that may be reached. Unset, there is no proxy at all. */
  network?: string[];
  stdin?: string;
  /** The file that stdout and stderr stream to, appended, with secret values masked. */
  log: string;
  /** Gets the output in runs of whole lines. `"finished"` gives the process a short grace and then ends it. */
  onOutput?: (lines: string, from: "stdout" | "stderr") => "finished" | undefined;
  timeoutMs: number;
  /** Ends a process that prints nothing for this long. */
  idleMs?: number;
}

/** When `job.signal` aborts, the call rejects in place of this, once every process is gone. */
export interface SandboxResult {
  ending: "exited" | "finished" | "timeout" | "idle";
  /** Null when the process was ended. */
  exitCode: number | null;
  /** Leaves out the time that the host was frozen or asleep. */
  activeMs: number;
  refusedHosts: string[];
}

/** How one kind of sandbox starts a request. */
export interface Launch {
  argv: string[];
  cwd: string;
  env: Record<string, string>;
  /** Files that the launcher reads on descriptors 4 and up. */
  inputs: string[];
  /** Removes what the launch made on the host. */
  dispose(): Promise<void>;
}
