import { randomUUID } from "node:crypto";
import { existsSync, renameSync, rmSync } from "node:fs";
import { join, resolve } from "node:path";
import { makeFolder, unless } from "../files.ts";
import { gitScript, gitText, type Store, tryUserGit } from "../git/git.ts";
import { initStore } from "../git/store.ts";
import { home } from "../installation.ts";
import { turns } from "../memo.ts";
import type { Exit } from "../programs.ts";

// The hub carries parcels: commits of files, each under a ref of its own. This host keeps a copy of those it has seen.

const PREFIX = "refs/loopforge/v1/";
const TRANSFER_LIMIT_MS = 10 * 60_000;
const inTurn = turns();

export function hubUrl(): string | null {
  const url = process.env.TEMPORAL_ADDRESS && process.env.LOOPFORGE_HUB;
  return url ? (url.startsWith(".") ? resolve(url) : url) : null;
}

/** Makes a parcel of files in `folder`. With a parent it can only follow that one. */
export async function packParcel(folder: string, paths: string[], parent: string | null = null): Promise<string> {
  const index = join(mirror().store, `index-${randomUUID()}`);
  const script = 'git update-index -z --add --stdin; git commit-tree "$(git write-tree)" ${1:+-p "$1"} -m Parcel';
  try {
    return (
      await gitScript(mirror(), script, [parent ?? ""], {
        workTree: folder,
        index,
        input: paths.map((path) => `${path}\0`).join(""),
      })
    )
      .toString()
      .trim();
  } finally {
    rmSync(index, { force: true });
  }
}

/** Returns false if the hub has another parcel under one of the names, which `force` replaces. */
export async function pushParcels(parcels: Record<string, string>, force: boolean): Promise<boolean> {
  const entries = Object.entries(parcels);
  const exit = await transfer(
    ["push", "--porcelain", "--no-verify", "--atomic", ...(force ? ["--force"] : [])],
    entries.map(([name, id]) => `${id}:${PREFIX}${name}`),
  );
  if (exit.code !== 0 && /\[(remote )?rejected\]/.test(exit.stdout.toString())) return false;
  if (exit.code !== 0) throw unreachable(exit);
  await gitScript(mirror(), "git update-ref --stdin || true", [], {
    input: entries.map(([name, id]) => `update ${PREFIX}${name} ${id}\n`).join(""),
  });
  return true;
}

/** Fetches the parcels whose names start with these, and gives all such that are known here. */
export async function fetchParcels(starts: string[]): Promise<Map<string, string>> {
  const specs = starts.map((start) => `+${PREFIX}${start}*:${PREFIX}${start}*`);
  await inTurn(specs.join(), async () => {
    // Another process of this home may be updating the same refs.
    for (let tries = 1; ; tries++) {
      const exit = await transfer(["fetch", "--quiet", "--no-tags", "--no-write-fetch-head"], specs);
      if (exit.code === 0) return;
      if (tries === 5 || !/lock|unable to update/.test(exit.stderr)) throw unreachable(exit);
    }
  });
  return knownParcels(starts);
}

export async function knownParcels(starts: string[]): Promise<Map<string, string>> {
  const patterns = starts.flatMap((start) => [`${PREFIX}${start}*`, `${PREFIX}${start}*/**`]);
  const lines = await gitText(mirror(), ["for-each-ref", "--format=%(refname) %(objectname)", ...patterns]);
  return new Map(
    lines
      .split("\n")
      .filter(Boolean)
      .map((line) => line.slice(PREFIX.length).split(" ") as [string, string]),
  );
}

/** Lends a folder with the files of these parcels. */
export async function withParcels<Result>(
  ids: string[],
  use: (folder: string) => Promise<Result> | Result,
): Promise<Result> {
  const draft = makeFolder(home("work", ".parcels", randomUUID()));
  try {
    const script = 'for id; do git read-tree "$id"; git -c core.symlinks=false checkout-index -a -f; done';
    await gitScript(mirror(), script, ids, { workTree: makeFolder(join(draft, "files")), index: join(draft, "index") });
    return await use(join(draft, "files"));
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
}

function mirror(): Store {
  const store = home("hub.git");
  if (!existsSync(store)) {
    const draft = `${store}.${randomUUID()}`;
    initStore(draft, "");
    if (unless("ENOTEMPTY", () => renameSync(draft, store)) === null) rmSync(draft, { recursive: true });
  }
  return { store };
}

/** With the user's own git settings, which hold the credentials for the hub. */
function transfer(command: string[], specs: string[]): Promise<Exit> {
  const { store } = mirror();
  const args = [
    "--git-dir",
    store,
    "-c",
    "core.hooksPath=/dev/null",
    "-c",
    "http.lowSpeedLimit=1",
    "-c",
    "http.lowSpeedTime=30",
    ...command,
    hubUrl() ?? "",
    ...specs,
  ];
  return tryUserGit(store, args, { signal: AbortSignal.timeout(TRANSFER_LIMIT_MS), env: { LC_ALL: "C" } });
}

/** A worker tries again. A command tells the user. */
export class HubError extends Error {
  readonly fix = "Check LOOPFORGE_HUB: it must be the URL of a bare git repository that this machine can push to.";
}

function unreachable({ stderr }: Exit): HubError {
  return new HubError(
    `The hub cannot be used: ${stderr
      .trim()
      .split("\n")[0]
      ?.replace(/\/\/[^@/]*@/, "//")}`,
  );
}
