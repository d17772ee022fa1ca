import { mkdtempSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { arch, platform } from "node:os";
import { join } from "node:path";
import { UserError } from "../../schemas/user-error.ts";
import { makeFolder } from "../files.ts";
import { toolCache } from "../installation.ts";
import { isProgram, outputOf, programsOnPath, runProgram } from "../programs.ts";

/** Temporal's development server never migrates its database, so its version is pinned. */
const TEMPORAL_VERSION = "1.7.0";

interface Tool {
  title: string;
  variable: string;
  /** Its package on conda-forge. */
  conda: string;
  /** What its `--help` must mention. */
  feature?: string;
  /** Its maker's archive. */
  download?: string;
}

const TOOLS = {
  temporal: {
    title: "the Temporal CLI",
    variable: "LOOPFORGE_TEMPORAL",
    conda: `temporalio-cli=${TEMPORAL_VERSION}`,
    download: `https://temporal.download/cli/archive/v${TEMPORAL_VERSION}?platform=${platform()}&arch=${arch() === "x64" ? "amd64" : arch()}`,
  },
  bwrap: { title: "bubblewrap 0.11", variable: "LOOPFORGE_BWRAP", conda: "bubblewrap>=0.11", feature: "--tmp-overlay" },
  socat: { title: "socat", variable: "LOOPFORGE_SOCAT", conda: "socat" },
} satisfies Record<string, Tool>;

export type ToolName = keyof typeof TOOLS;

const found = new Map<ToolName, string>();

/** The tool's path: from its variable, PATH or the user's cache, else installed into that cache. */
export async function ensureTool(name: ToolName, say: (line: string) => void = () => {}): Promise<string> {
  const known = found.get(name);
  const path = known && isProgram(known) ? known : ((await findTool(name)) ?? (await install(name, say)));
  found.set(name, path);
  return path;
}

export async function findTool(name: ToolName): Promise<string | null> {
  const { variable, feature }: Tool = TOOLS[name];
  const named = process.env[variable];
  if (named && isProgram(named)) return named;
  if (named)
    throw new UserError(`${variable} names ${named}, which is not a program.`, `Correct or unset ${variable}.`);
  for (const path of [...programsOnPath(name), cachedPath(name)].filter(isProgram)) {
    if (!feature) return path;
    const { code, stdout } = await runProgram(path, ["--help"]);
    // Only a copy that is too old is passed over. One that is broken is the user's to know about.
    if (code !== 0 || stdout.includes(feature)) return path;
  }
  return null;
}

function cachedPath(name: ToolName): string {
  return toolCache("bin", name === "temporal" ? `temporal-${TEMPORAL_VERSION}` : name);
}

async function install(name: ToolName, say: (line: string) => void): Promise<string> {
  const tool: Tool = TOOLS[name];
  const conda = ["micromamba", "mamba", "conda"].flatMap((installer) => programsOnPath(installer))[0];
  const ways = [
    ...(conda ? [{ source: "conda-forge", fill: (prefix: string) => fromConda(conda, tool.conda, prefix) }] : []),
    ...(tool.download ? [{ source: "its maker", fill: (prefix: string) => fromArchive(tool, prefix) }] : []),
  ];
  let trouble = "neither micromamba nor conda is on PATH";
  for (const { source, fill } of ways) {
    // Each try has a folder of its own, so that commands which race do not meet.
    const folder = mkdtempSync(join(makeFolder(toolCache("tools")), `${name}-`));
    const started = Date.now();
    say(`Installing ${tool.title} from ${source} into ${toolCache()} …`);
    const ticker = setInterval(() => say(`  still installing, ${Math.round((Date.now() - started) / 1000)} s`), 10_000);
    try {
      await fill(join(folder, "prefix"));
      symlinkSync(join(folder, "prefix", "bin", name), join(folder, "link"));
      makeFolder(toolCache("bin"));
      renameSync(join(folder, "link"), cachedPath(name));
      return cachedPath(name);
    } catch (error) {
      trouble = (error as Error).message.trim().split("\n").at(-1) ?? "";
      rmSync(folder, { recursive: true, force: true });
    } finally {
      clearInterval(ticker);
    }
  }
  throw new UserError(
    `LoopForge needs ${tool.title}, and could not install it: ${trouble}`,
    name === "bwrap" || name === "socat"
      ? `For the sandbox, run \`micromamba install -c conda-forge "${tool.conda}"\` or use your system's package, and put it on PATH or in ${tool.variable}.`
      : `Run \`${platform() === "darwin" ? "brew install temporal" : `micromamba install -c conda-forge ${tool.conda}`}\`, or name a copy in ${tool.variable}.`,
  );
}

async function fromConda(installer: string, spec: string, prefix: string): Promise<void> {
  await outputOf(installer, ["create", "-y", "-q", "-p", prefix, "--override-channels", "-c", "conda-forge", spec]);
}

async function fromArchive({ download = "" }: Tool, prefix: string): Promise<void> {
  const response = await fetch(download, { signal: AbortSignal.timeout(600_000) });
  if (!response.ok) throw new Error(`the download answered ${response.status}`);
  const input = new Uint8Array(await response.arrayBuffer());
  await outputOf("tar", ["-xzf", "-", "-C", makeFolder(join(prefix, "bin"))], { input });
}
