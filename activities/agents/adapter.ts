import type { Agent, McpServer } from "../../schemas/contract.ts";
import type { AgentCall } from "../../schemas/observation.ts";

export type Environment = Record<string, string>;

/** A vendor's JSON. Its format ends at the adapter. */
// biome-ignore lint/suspicious/noExplicitAny: each adapter reads only the few fields that it knows
export type Json = any;

/** What an adapter is asked to start. All paths are as the sandbox sees them. */
export interface Invocation {
  agent: Agent;
  env: Environment;
  prompt: string;
  /** A reviewer or planner: it reads, and loads nothing from the tree. */
  cold: boolean;
  /** Whether LoopForge's sandbox confines it, so that its own need not. */
  confined: boolean;
  /** A private folder that stands in for the CLI's own settings folder. */
  folder: string;
  /** A shell command that takes a tool call's result on stdin and prints what the model is to be told. */
  hook: string | null;
  images: { path: string; base64(): string }[];
  mcp: McpServer[];
  /** The repository's own settings for this CLI, as of the baseline. */
  project: Json;
  costLeftUsd: number;
}

export interface Command {
  argv: string[];
  env: Environment;
  /** Written into the private folder. */
  files: Record<string, string>;
  stdin: string;
}

/** What has been learnt from a CLI's events so far. */
export interface Transcript extends Pick<AgentCall, "inputTokens" | "outputTokens" | "costUsd" | "resetAt"> {
  reply: string;
  models: Set<string>;
  session: string | null;
  /** Null until the CLI's own last event. */
  ending: AgentCall["ending"] | null;
  error: string | null;
  /** What it is doing now. */
  activity: string;
  lastToolFailed: boolean;
  /** Images that the model opened by itself. */
  opened: string[];
}

/** An agent CLI: a command builder and a reader of its events. */
export interface Adapter {
  install: string;
  loginHelp: string;
  /** The variables that it reads. Those in `keys` are secret, and each one means that a key is billed. */
  variables(env: Environment): string[];
  keys(env: Environment): string[];
  /** Stored logins on the host, by their place in the private folder. */
  logins(env: Environment): Record<string, string>;
  /** The part of the user's settings that it is handed, where that can hold keys. */
  handedSettings?(env: Environment): Json;
  hosts(env: Environment): string[];
  /** Hosts that it tries by itself, and that are not worth asking a person about. */
  telemetry: RegExp;
  /** The repository's settings file whose deny rules it takes. */
  projectFile: string | null;
  /** Whether images go with the prompt, or must be opened by the model. */
  attaches: boolean;
  provider(agent: Agent, env: Environment): string;
  command(invocation: Invocation): Command;
  read(event: Json, transcript: Transcript): void;
  /** Reads a line of stderr, for a CLI that reports some of its provider's errors only there. */
  readError?(line: string, transcript: Transcript): void;
  /** Reads the input of a hook. */
  toolUse(input: Json, transcript: Transcript): { failed: boolean; edited: string | null };
}

/** What a provider's HTTP status means for the call. */
export function endingOfStatus(status: number | null | undefined): AgentCall["ending"] {
  if (status === 401 || status === 403) return "login";
  if (status === 429 || status === 402) return "limited";
  return status && status >= 500 ? "outage" : "failed";
}

export function commandHooks(events: string[], hook: string | null): object {
  const hooks = [{ hooks: [{ type: "command", command: hook }] }];
  return hook ? Object.fromEntries(events.map((event) => [event, hooks])) : {};
}

export function flag(name: string, value: string | null): string[] {
  return value === null ? [] : [name, value];
}

export function described(tool: string, input: Json): string {
  return `${tool} ${input?.command ?? input?.file_path ?? input?.filePath ?? input?.pattern ?? ""}`.trim();
}
