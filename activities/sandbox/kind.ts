import type { Binding } from "../../schemas/receipt.ts";
import { UserError } from "../../schemas/user-error.ts";
import { ensureTool } from "../host/tools.ts";
import { isProgram, runProgram } from "../programs.ts";
import { ISOLATION, systemMounts } from "./bubblewrap.ts";
import type { Confinement, Share } from "./request.ts";

const OPT_OUT = "To run agents with your full rights instead, set `sandbox: none` in loopforge.yaml.";

export function sandboxKind(mode: Confinement["mode"]): Binding["sandbox"] {
  if (mode === "none") return "none";
  return process.platform === "darwin" ? "seatbelt" : "bubblewrap";
}

/** Shows one of LoopForge's own paths. Where there are mounts, its place inside says nothing of the host. */
export function shareOf(
  { mode }: Pick<Confinement, "mode">,
  name: string,
  path: string,
  access: Share["access"],
): Share {
  return { path, access, at: sandboxKind(mode) === "bubblewrap" ? `/loopforge/${name}` : path };
}

/** Proves that a sandbox starts on this host, or says how to make it. */
export async function requireSandbox(mode: Confinement["mode"], say?: (line: string) => void): Promise<void> {
  const kind = sandboxKind(mode);
  if (kind === "none" || (kind === "seatbelt" && isProgram("/usr/bin/sandbox-exec"))) return;
  if (process.platform !== "linux") throw new UserError(`There is no sandbox for ${process.platform}.`, OPT_OUT);
  const bwrap = await ensureTool("bwrap", say);
  const mounts = [
    ...systemMounts().flatMap(({ args }) => args),
    "--overlay-src",
    "/usr/bin",
    "--tmp-overlay",
    "/layer",
  ];
  const layered = await runProgram(bwrap, [...ISOLATION, ...mounts, "/bin/sh", "-c", ":"]);
  if (layered.code !== 0) {
    throw new UserError(
      `The sandbox does not work here: ${layered.stderr.trim() || `${bwrap} exited with ${layered.code}`}`,
      `It needs bubblewrap 0.11, Linux 5.11 and user namespaces (on Ubuntu: \`sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0\`). ${OPT_OUT}`,
    );
  }
}
