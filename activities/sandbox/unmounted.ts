import { existsSync, lstatSync, mkdtempSync, realpathSync } from "node:fs";
import { dirname, isAbsolute, join } from "node:path";
import { listIfPresent, makeFolder, removeFolder } from "../files.ts";
import { home } from "../installation.ts";
import { outputOf } from "../programs.ts";
import { environmentAt } from "./environment.ts";
import { type Gateway, proxyEnvironment } from "./proxy.ts";
import type { Launch, SandboxRequest } from "./request.ts";
import { seatbeltProfile } from "./seatbelt.ts";

/** A launch with no mounts, under Seatbelt or with no sandbox: file clones stand in for layers. */
export async function unmountedLaunch(
  request: SandboxRequest,
  gateway: Gateway | null,
  seatbelt: boolean,
): Promise<Launch> {
  const { confinement, tree, layers = [] } = request;
  const scratch = mkdtempSync(join(makeFolder(home("work", ".scratch")), "box-"));
  const temporary = mkdtempSync("/tmp/loopforge-tmp-");
  const root = tree.access === "write" ? tree.dir : (tree.keepIn ?? join(scratch, "tree"));
  if (root !== tree.dir) await clone(`${tree.dir}/.`, makeFolder(root));
  for (const { path, sources } of layers) {
    // Caches under the home folder are used where they are.
    const [top, target] = [sources.at(-1), join(root, path)];
    if (!top || isAbsolute(path)) continue;
    makeFolder(dirname(target));
    if (!existsSync(target)) await clone(top, target);
    else if (lstatSync(target).isDirectory() && (root !== tree.dir || listIfPresent(target).length === 0))
      await clone(`${top}/.`, target);
  }
  const proxy = gateway?.proxyPort ? proxyEnvironment(gateway.proxyPort) : {};
  const writable = [temporary, ...(tree.access === "read" ? [] : [root])].map((path) => realpathSync(path));
  const profile = (): string => seatbeltProfile(request, root, writable, gateway?.proxyPort ?? null);
  return {
    argv: seatbelt
      ? ["/usr/bin/sandbox-exec", "-p", profile(), ...request.argv]
      : ["/bin/sh", "-c", 'exec "$@"', "sh", ...request.argv],
    cwd: makeFolder(join(root, confinement.subfolder)),
    env: { ...environmentAt(root, confinement), TMPDIR: temporary, ...proxy, ...request.env },
    inputs: [],
    dispose: async () => void (await Promise.all([scratch, temporary].map(removeFolder))),
  };
}

async function clone(from: string, to: string): Promise<void> {
  await outputOf("/bin/cp", [process.platform === "darwin" ? "-c" : "--reflink=auto", "-a", from, to]);
}
