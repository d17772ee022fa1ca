import { spawn } from "node:child_process";
import { accessSync, constants, statSync } from "node:fs";
import { delimiter, resolve } from "node:path";

export interface Invocation {
  cwd?: string;
  env?: NodeJS.ProcessEnv;
  input?: string | Uint8Array;
  signal?: AbortSignal;
}

export interface Exit {
  code: number | null;
  stdout: Buffer;
  stderr: string;
}

/** Runs a trusted program on the host, to its end. It is on every attempt's path, and so uses `spawn` directly. */
export function runProgram(file: string, args: string[], { input, ...options }: Invocation = {}): Promise<Exit> {
  return new Promise((done, fail) => {
    const child = spawn(file, args, { ...options, stdio: [input === undefined ? "ignore" : "pipe", "pipe", "pipe"] });
    const [out, err]: [Buffer[], Buffer[]] = [[], []];
    child.stdout?.on("data", (chunk) => out.push(chunk));
    child.stderr?.on("data", (chunk) => err.push(chunk));
    child.stdin?.on("error", () => {}).end(input);
    child.on("error", fail);
    child.on("close", (code) => done({ code, stdout: Buffer.concat(out), stderr: Buffer.concat(err).toString() }));
  });
}

/** As `runProgram`, but any exit other than 0 throws. */
export async function outputOf(file: string, args: string[], options: Invocation = {}): Promise<Buffer> {
  const { code, stdout, stderr } = await runProgram(file, args, options);
  if (code !== 0) throw new Error(stderr.trim().slice(-1_000) || `${file} ${args[0]} exited with ${code}`);
  return stdout;
}

/** Every program of this name on `path`, in its order. */
export function programsOnPath(name: string, path: string = process.env.PATH ?? ""): string[] {
  const folders = path.split(delimiter).filter(Boolean);
  return folders.map((folder) => resolve(folder, name)).filter(isProgram);
}

export function isProgram(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile();
  } catch {
    return false;
  }
}
