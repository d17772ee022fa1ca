import { type Exit, type Invocation, outputOf, runProgram } from "../programs.ts";

/** A bare repository of LoopForge's own. Neither the user's settings nor anybody's hooks apply to it. */
export interface Store {
  store: string;
}

export interface StoreOptions extends Invocation {
  workTree?: string;
  index?: string;
}

/** Snapshots have a fixed author and date, so the same tree on the same base is the same commit. */
const SNAPSHOT_IDENTITY = identityVariables({ name: "LoopForge", email: "loopforge@localhost" }, 946_684_800_000);

export function identityVariables(
  { name, email }: { name: string; email: string },
  at: number,
): Record<string, string> {
  const values = { NAME: name, EMAIL: email, DATE: `@${Math.floor(at / 1000)} +0000` };
  const entries = Object.entries(values);
  return Object.fromEntries(
    ["AUTHOR", "COMMITTER"].flatMap((role) => entries.map(([k, v]) => [`GIT_${role}_${k}`, v])),
  );
}

export async function git(place: Store, args: string[], options: StoreOptions = {}): Promise<Buffer> {
  return outputOf("git", args, inStore(place, options));
}

export async function gitText(place: Store, args: string[], options: StoreOptions = {}): Promise<string> {
  return (await git(place, args, options)).toString().trim();
}

export function tryGit(place: Store, args: string[], options: StoreOptions = {}): Promise<Exit> {
  return runProgram("git", args, inStore(place, options));
}

/** Several git commands in one shell. Starting a process from the worker costs more than most of them do. */
export function gitScript(place: Store, script: string, args: string[], options: StoreOptions = {}): Promise<Buffer> {
  return outputOf("/bin/sh", ["-ec", script, "sh", ...args], inStore(place, options));
}

/** Git in the user's repository, with their settings. Looking never rewrites their index. */
export function tryUserGit(cwd: string, args: string[], options: Invocation = {}): Promise<Exit> {
  return runProgram("git", args, { ...options, cwd, env: userEnvironment(options.env) });
}

export async function userGit(cwd: string, args: string[], options: Invocation = {}): Promise<string> {
  const output = await outputOf("git", args, { ...options, cwd, env: userEnvironment(options.env) });
  return output.toString().replace(/\n$/, "");
}

export function userEnvironment(more: NodeJS.ProcessEnv = {}): NodeJS.ProcessEnv {
  const { GIT_DIR, GIT_WORK_TREE, GIT_INDEX_FILE, GIT_OBJECT_DIRECTORY, GIT_PREFIX, ...rest } = process.env;
  return { ...rest, GIT_OPTIONAL_LOCKS: "0", GIT_TERMINAL_PROMPT: "0", ...more };
}

function inStore({ store }: Store, { workTree, index, ...options }: StoreOptions): Invocation {
  const { PATH, HOME } = process.env;
  const isolated = {
    GIT_CONFIG_GLOBAL: "/dev/null",
    GIT_CONFIG_NOSYSTEM: "1",
    GIT_LITERAL_PATHSPECS: "1",
    LC_ALL: "C",
  };
  const places = { GIT_DIR: store, GIT_WORK_TREE: workTree, GIT_INDEX_FILE: index };
  return {
    ...options,
    cwd: workTree ?? store,
    env: { PATH, HOME, ...isolated, ...SNAPSHOT_IDENTITY, ...places, ...options.env },
  };
}
