import { existsSync, readdirSync, realpathSync, statSync } from "node:fs";
import { basename, delimiter, dirname, isAbsolute, join } from "node:path";
import { readIfPresent } from "../files.ts";
import { perObject } from "../memo.ts";
import { expandHome, isWithin, userHome } from "./confinement.ts";
import { CERTIFICATE_VARIABLES } from "./environment.ts";
import type { Confinement } from "./request.ts";

// What of the host a sandbox can read. It is an allow-list: anything else is simply not there.

export const SYSTEM_FOLDERS = [
  ...["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", "/nix/store", "/snap"],
  ...["/sys/devices/system/cpu", "/var/cache/fontconfig", "/var/lib/ca-certificates", "/run/current-system"],
];
const SYSTEM_SECRETS = ["/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssh", "/etc/ssl/private"];
/** A `bin` folder beside one of these belongs to a toolchain, which needs the rest of its folder. */
const TOOLCHAIN_PARTS = ["lib", "libexec", "pkg"];

export interface Visibility {
  shown: string[];
  /** Existing paths inside what is shown that must appear empty. */
  masked: { path: string; folder: boolean }[];
}

export const visibilityOf: (confinement: Confinement) => Visibility = perObject((confinement) => {
  const { env, presets, read, checkout } = confinement;
  const home = userHome(confinement);
  const expand = (path: string): string => expandHome(path, confinement);
  const guarded = [home, join(home, ".local", "share"), checkout, ...confinement.masked];
  const mayShow = (path: string): boolean => !guarded.some((inner) => isWithin(inner, path));
  const isSystem = (path: string): boolean =>
    SYSTEM_FOLDERS.some((top) => isWithin(path, top)) && !isWithin(path, home);

  const onPath = (env.PATH ?? "").split(delimiter).filter((folder) => isAbsolute(folder) && existsSync(folder));
  const programs = [...new Set(onPath)].filter((folder) => !isSystem(folder) || isWithin(folder, "/usr/local"));
  const tools = [
    ...programs.flatMap((folder) => [folder, ...linkTargets(folder)]),
    ...presets.flatMap(({ borrow }) => borrow.flatMap((glob) => interpreterOf(join(checkout, basename(glob))))),
    process.execPath,
  ].map((path) => [toolchainOf(path), path].find(mayShow));
  const named = [...CERTIFICATE_VARIABLES, ...presets.flatMap((preset) => preset.env)].map((name) => env[name]);
  const implied = [...tools, ...named, ...presets.flatMap(({ toolchains }) => toolchains.map(expand))].filter(
    (path): path is string => !!path && isAbsolute(path) && mayShow(path) && !isSystem(path),
  );
  const wanted = [...new Set([...implied, ...read.map(expand)])].filter(
    (path) => !isWithin(path, checkout) && !confinement.masked.some((top) => isWithin(path, top)) && existsSync(path),
  );
  const shown = wanted.filter((path) => !wanted.some((other) => other !== path && isWithin(path, other)));

  const credentials = presets.flatMap((preset) => preset.credentials.map(expand));
  const reachable = [...SYSTEM_FOLDERS, ...shown, ...presets.flatMap(({ packageCaches }) => packageCaches.map(expand))];
  const masked = [...new Set([...SYSTEM_SECRETS, ...credentials, ...confinement.masked])]
    .filter((path) => reachable.some((top) => isWithin(path, top)) && existsSync(path))
    .map((path) => ({ path, folder: statSync(path).isDirectory() }));
  return { shown, masked };
});

/** The folder that a program, or a folder of programs, needs around it. */
function toolchainOf(path: string): string {
  const modules = /^.*?\/node_modules(?=\/)/.exec(path)?.[0];
  if (modules) return modules;
  const bin = [path, dirname(path)].find((folder) => /^(s?bin|shims)$/.test(basename(folder)));
  return bin && TOOLCHAIN_PARTS.some((part) => existsSync(join(dirname(bin), part))) ? dirname(bin) : path;
}

function linkTargets(folder: string): string[] {
  try {
    const links = readdirSync(folder, { withFileTypes: true }).filter((entry) => entry.isSymbolicLink());
    const paths = links.map(({ name }) => join(folder, name)).filter((path) => existsSync(path));
    return [realpathSync.native(folder), ...paths.map((path) => realpathSync.native(path))];
  } catch {
    // PATH may name a file, or a folder that this user cannot list.
    return [];
  }
}

/** A borrowed environment's programs are links to an installation that need not be on PATH. */
function interpreterOf(folder: string): string[] {
  return linkTargets(join(folder, "bin"));
}

/** The user list, with the sandbox's user in it. Tools that look up their home folder there need that. */
export function userList(uid: number, home: string): string {
  const others = (readIfPresent("/etc/passwd") ?? "")
    .split("\n")
    .filter((line) => line && +(line.split(":")[2] ?? "") !== uid);
  return [...others, `loopforge:x:${uid}:${uid}::${home}:/bin/sh`, ""].join("\n");
}
