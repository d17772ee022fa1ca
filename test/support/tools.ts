import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, realpathSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { ensureTool } from "../../activities/host/tools.ts";
import { toolCache } from "../../activities/installation.ts";

/** Gets the tools once, before any test gives itself a scratch home. */
export default async function setup() {
  for (const name of ["temporal", "bwrap", "socat"] as const) {
    process.env[`LOOPFORGE_${name.toUpperCase()}`] = realpathSync(await ensureTool(name, console.error));
  }
}

const FINDERS = {
  pytest: ["python3 -c 'import pytest, sys; print(sys.executable)'", "pytest"],
  go: ['echo "$(go env GOROOT)/bin/go" && go version >&2', "go-nocgo"],
  cargo: ["rustup which cargo 2>/dev/null || command -v cargo", "rust"],
  mvn: ["command -v mvn", "maven"],
  "docker-compose": ["command -v docker-compose", "docker-compose"],
};

/** The folder of a toolchain's programs: the one that is installed, else conda-forge's. */
export function toolchain(name: keyof typeof FINDERS) {
  const [find, spec] = FINDERS[name];
  const prefix = toolCache("test", name);
  try {
    if (!existsSync(prefix))
      return dirname(execFileSync("sh", ["-c", find], { encoding: "utf8", stdio: "pipe" }).trim());
  } catch {
    execFileSync("micromamba", ["create", "-y", "-q", "-p", prefix, "--override-channels", "-c", "conda-forge", spec]);
  }
  return join(prefix, "bin");
}

/** Pinned packages that only the slow suites need, kept in the user's cache. Gives their `node_modules`. */
export function packages(name: string, dependencies: Record<string, string>) {
  const folder = toolCache("test", `${name}-${Object.values(dependencies).join("-")}`);
  if (!existsSync(join(folder, "installed"))) {
    mkdirSync(folder, { recursive: true });
    const allowScripts = Object.fromEntries(Object.keys(dependencies).map((each) => [each, true]));
    writeFileSync(join(folder, "package.json"), JSON.stringify({ private: true, dependencies, allowScripts }));
    execFileSync("npm", ["install", "--no-audit", "--no-fund"], { cwd: folder, stdio: "pipe" });
    writeFileSync(join(folder, "installed"), "");
  }
  return join(folder, "node_modules");
}
