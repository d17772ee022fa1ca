import { chmodSync, existsSync, mkdtempSync, readlinkSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { sha256 } from "../evidence/signing.ts";
import { createFile, makeFolder, removeFolder, unless } from "../files.ts";
import { ensureTool, findTool } from "../host/tools.ts";
import { home } from "../installation.ts";
import { isWithin, userHome } from "./confinement.ts";
import { environmentAt } from "./environment.ts";
import { type Gateway, proxyEnvironment } from "./proxy.ts";
import { relayCommand, socatShares } from "./relay.ts";
import type { Launch, Layer, SandboxRequest } from "./request.ts";
import { SYSTEM_FOLDERS, userList, visibilityOf } from "./visibility.ts";

/** Root runs as this user inside, since some agent CLIs refuse to work unattended as root. */
const STAND_IN_UID = 1000;
const GATEWAY = "/loopforge/net";

/** Its own user, PID and network namespaces, no capabilities, and death with the worker. */
export const ISOLATION = [
  ...["--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--die-with-parent", "--new-session", "--as-pid-1"],
  ...["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--tmpfs", "/var/tmp"],
];

interface Mount {
  at: string;
  args: string[];
}

export async function bubblewrapLaunch(request: SandboxRequest, gateway: Gateway | null): Promise<Launch> {
  const { confinement, tree, layers = [], shares = [] } = request;
  const { checkout } = confinement;
  const { shown, masked } = visibilityOf(confinement);
  const inputs: string[] = [];
  const workFolders: string[] = [];

  const overlay = ({ path, sources, keepIn }: Layer): Mount => {
    const at = resolve(checkout, path);
    const top = sources.at(-1);
    if (!top) return { at, args: keepIn ? ["--bind", makeFolder(keepIn), at] : ["--tmpfs", at] };
    const stats = statSync(top);
    if (!stats.isDirectory()) {
      return { at, args: ["--perms", (stats.mode & 0o777).toString(8), "--bind-data", `${3 + inputs.push(top)}`, at] };
    }
    const lower = sources.flatMap((source) => ["--overlay-src", source]);
    if (!keepIn) return { at, args: [...lower, "--tmp-overlay", at] };
    const work = mkdtempSync(`${makeFolder(keepIn)}.work-`);
    workFolders.push(work);
    return { at, args: [...lower, "--overlay", keepIn, work, at] };
  };
  const bind = (access: string, path: string, at: string): Mount => ({
    at,
    args: [access === "write" ? "--bind" : "--ro-bind-try", path, at],
  });

  const asRoot = process.getuid?.() === 0;
  const homeFolder = userHome(confinement);
  const [bwrap, socat] = await Promise.all([ensureTool("bwrap"), gateway && findTool("socat")]);
  const mounts: Mount[] = [
    ...systemMounts(),
    ...(homeFolder === "/" ? [] : [{ at: homeFolder, args: ["--tmpfs", homeFolder] }]),
    ...(asRoot ? [bind("read", userListFile(homeFolder), "/etc/passwd")] : []),
    ...shown.map((path) => bind("read", path, path)),
    tree.access === "throwaway"
      ? overlay({ path: checkout, sources: [tree.dir], keepIn: tree.keepIn })
      : bind(tree.access, tree.dir, checkout),
    // An empty cache cannot be made inside a folder that is shown read-only.
    ...layers
      .filter(({ path, sources }) => sources.length > 0 || !shown.some((top) => isWithin(path, top)))
      .map(overlay),
    ...shares.map(({ access, path, at }) => bind(access, path, at)),
    ...(gateway ? [bind("read", gateway.folder, GATEWAY)] : []),
    ...(socat ? socatShares(socat) : []).map(({ path, at }) => bind("read", path, at)),
    ...masked
      .filter(
        ({ path }) =>
          !isWithin(path, checkout) || layers.some((layer) => isWithin(path, resolve(checkout, layer.path))),
      )
      .map(({ path, folder }) => ({ at: path, args: folder ? ["--tmpfs", path] : ["--ro-bind", "/dev/null", path] })),
  ];
  // The deeper mount wins, whatever it is for.
  mounts.sort((a, b) => a.at.split("/").length - b.at.split("/").length);

  const user = asRoot ? ["--uid", `${STAND_IN_UID}`, "--gid", `${STAND_IN_UID}`] : [];
  const start = join(checkout, confinement.subfolder);
  const proxy = gateway?.proxyPort ? proxyEnvironment(gateway.proxyPort) : {};
  return {
    argv: [
      ...[bwrap, ...ISOLATION, ...user, "--info-fd", "3", ...mounts.flatMap(({ args }) => args), "--chdir", checkout],
      ...["/bin/sh", "-c", firstProcess(gateway, Boolean(socat)), start, ...request.argv],
    ],
    cwd: "/",
    env: { ...environmentAt(checkout, confinement), ...proxy, ...request.env },
    inputs,
    dispose: async () => void (await Promise.all(workFolders.map(removeWorkFolder))),
  };
}

/** The shell stays as process 1. When it exits the kernel ends everything else, before bubblewrap returns. */
function firstProcess(gateway: Gateway | null, socat: boolean): string {
  // A relay says when it is listening, and the substitution returns once that has been read.
  const ready =
    '{ until read -r line; case $line in *listening*|"") true;; *) false;; esac; do :; done; exec /bin/cat >/dev/null 2>&1; }';
  const relays = (gateway?.relays ?? []).map(
    ({ socket, address, port }) =>
      `${relayCommand(socat, address, port, `${GATEWAY}/${socket}`)} 2>&1 </dev/null | ${ready} &`,
  );
  return `${relays.length > 0 ? `_=$(${relays.join("\n")})\n` : ""}cd "$0" && "$@"; exit $?`;
}

let system: Mount[] | undefined;

export function systemMounts(): Mount[] {
  system ??= SYSTEM_FOLDERS.filter((at) => existsSync(at)).map((at) => {
    const target = unless("EINVAL", () => readlinkSync(at));
    return { at, args: target?.includes("usr/") ? ["--symlink", target, at] : ["--ro-bind", at, at] };
  });
  return system;
}

function userListFile(homeFolder: string): string {
  const path = home("sandbox", `users-${sha256(homeFolder).slice(0, 12)}`);
  if (!existsSync(path)) createFile(path, userList(STAND_IN_UID, homeFolder));
  return path;
}

function removeWorkFolder(folder: string): Promise<void> {
  // The kernel leaves this one with no permissions.
  unless("ENOENT", () => chmodSync(join(folder, "work"), 0o700));
  return removeFolder(folder);
}
