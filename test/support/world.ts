import { execFileSync, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { dirname, join, resolve } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { stringify } from "yaml";

export const CLI = resolve("dist/loopforge.js");
const SYSTEM =
  "sh bash env git cat cp mv rm ln ls mkdir chmod sed grep awk tr cut head tail tee sort wc seq sleep date echo printf test true false touch tar find xargs dirname basename mktemp diff cmp id uname yes setsid nohup timeout curl cc as ld which readlink expr npm npx".split(
    " ",
  );

/** A scratch HOME, LoopForge home and PATH. Nothing of this machine's own settings, logins or agents gets in. */
export class World {
  dir = mkdtempSync("/tmp/lf-test-");
  cli = CLI;
  env: Record<string, string>;
  /** Put in front of the command, to run it as another user or in another namespace. */
  prefix: string[] = [];
  #cleanups: (() => unknown)[] = [];

  constructor(env: Record<string, string> = {}, path: string[] = []) {
    for (const folder of ["home", "bin"]) mkdirSync(join(this.dir, folder));
    symlinkSync(process.execPath, join(this.dir, "bin", "node"));
    const found = execFileSync(
      "sh",
      [
        "-c",
        'IFS=:; for n; do for d in $0; do [ -x "$d/$n" ] && echo "$d/$n" && break; done; done; :',
        `${dirname(process.execPath)}:/usr/bin:/bin:/usr/local/bin`,
        ...SYSTEM,
      ],
      { encoding: "utf8" },
    );
    for (const program of found.trim().split("\n"))
      symlinkSync(program, join(this.dir, "bin", program.split("/").at(-1)!));
    const { LOOPFORGE_TEMPORAL, LOOPFORGE_BWRAP, LOOPFORGE_SOCAT } = process.env as Record<string, string>;
    const places = {
      HOME: join(this.dir, "home"),
      LOOPFORGE_HOME: join(this.dir, "state"),
      PATH: [...path, join(this.dir, "bin")].join(":"),
    };
    this.env = {
      ...places,
      LOOPFORGE_TEMPORAL,
      LOOPFORGE_BWRAP,
      LOOPFORGE_SOCAT,
      GIT_CONFIG_NOSYSTEM: "1",
      LANG: "C.UTF-8",
      ...env,
    };
  }

  /** A repository with these files committed. `settings` become its loopforge.yaml. */
  repo(files: Record<string, string>, settings?: object) {
    const repo = new Repo(this, join(this.dir, `repo-${randomUUID().slice(0, 8)}`));
    mkdirSync(repo.dir);
    repo.write({ ...files, ...(settings ? { "loopforge.yaml": stringify(settings) } : {}) });
    repo.sh(
      "git init -q -b main && git config user.name Tester && git config user.email tester@example.org && git add -A && git commit -q --allow-empty -m Start",
    );
    return repo;
  }

  /** A loopback server. Sandboxes reach it only where `address` is granted. */
  async server(answer: (request: any, body: string, response: any) => unknown = () => "") {
    const bodies: string[] = [];
    const server = createServer(async (request, response) => {
      let body = "";
      for await (const chunk of request) body += chunk;
      bodies.push(body);
      const text = await answer(request, body, response);
      if (!response.headersSent && !response.destroyed) response.end(`${text ?? ""}`);
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    this.defer(() => server.close().closeAllConnections());
    const address = `127.0.0.1:${(server.address() as any).port}`;
    return { address, url: `http://${address}`, bodies };
  }

  service() {
    return JSON.parse(readFileSync(join(this.env.LOOPFORGE_HOME, "service", "state.json"), "utf8"));
  }

  defer(cleanup: () => unknown) {
    this.#cleanups.push(cleanup);
  }

  async close() {
    await new Repo(this, this.dir).cli("down");
    for (const cleanup of this.#cleanups.reverse()) await cleanup();
    execFileSync("sh", ["-c", 'chmod -R u+rwx "$0" 2>/dev/null; rm -rf "$0"', this.dir]);
  }
}

export class Repo {
  env: Record<string, string> = {};
  world: World;
  dir: string;

  constructor(world: World, dir: string) {
    this.world = world;
    this.dir = dir;
  }

  write(files: Record<string, string | Buffer>) {
    for (const [path, content] of Object.entries(files)) {
      mkdirSync(dirname(resolve(this.dir, path)), { recursive: true });
      writeFileSync(resolve(this.dir, path), content, { mode: content.toString().startsWith("#!") ? 0o755 : 0o644 });
    }
    return this;
  }

  read(path: string) {
    return readFileSync(resolve(this.dir, path), "utf8");
  }

  sh(script: string) {
    return execFileSync("sh", ["-ec", script], {
      cwd: this.dir,
      env: { ...this.world.env, ...this.env },
      encoding: "utf8",
      stdio: "pipe",
      maxBuffer: 2 ** 28,
    }).trim();
  }

  start(...args: string[]) {
    const [file, ...rest] = [...this.world.prefix, process.execPath, this.world.cli, ...args];
    const child = spawn(file, rest, {
      cwd: this.dir,
      env: { ...this.world.env, ...this.env },
      stdio: ["ignore", "pipe", "pipe"],
    });
    const output = { stdout: "", stderr: "" };
    for (const name of ["stdout", "stderr"] as const)
      child[name].setEncoding("utf8").on("data", (text) => (output[name] += text));
    const done = once(child, "close").then(([code]) => ({
      code: code as number,
      ...output,
      all: output.stdout + output.stderr,
    }));
    return { child, output, done };
  }

  cli(...args: string[]) {
    return this.start(...args).done;
  }

  /** The command's one JSON value, with its exit code and what it told people. */
  async json(...args: string[]) {
    const { code, stdout, stderr } = await this.cli(...args, "--json");
    if (!stdout) throw new Error(`No JSON from ${args}: ${stderr}`);
    return Object.assign(JSON.parse(stdout), { code, said: stderr });
  }

  run(...flags: string[]) {
    return this.json("run", "Make the check pass", ...flags);
  }

  async events(type: string, id?: string) {
    return (await this.json("history", ...(id ? [id] : [])))
      .filter((entry: any) => entry.event.type === type)
      .map((entry: any) => entry.event);
  }

  async logs() {
    return (await this.cli("logs", "--raw")).stdout;
  }

  branches() {
    return this.sh("git branch --format='%(refname:short)' --list 'loopforge/*'").split("\n").filter(Boolean);
  }
}

export async function until<Value>(look: () => Value | Promise<Value>, limitMs = 60_000): Promise<NonNullable<Value>> {
  for (const began = Date.now(); ; await delay(50)) {
    const value = await look();
    if (value) return value;
    if (Date.now() - began > limitMs) throw new Error(`Still not so after ${limitMs} ms: ${look}`);
  }
}

/** A length of sleep that no other process has, to find one's own by. */
export function marker() {
  return `${900 + Math.random()}`.slice(0, 12);
}

export function sleepers(mark: string) {
  return readdirSync("/proc").flatMap((pid) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, "utf8") === `sleep\0${mark}\0` ? Number(pid) : [];
    } catch {
      return [];
    }
  });
}
