import { realpathSync } from "node:fs";
import { homedir } from "node:os";
import { basename, join, resolve } from "node:path";
import { UserError } from "../../schemas/user-error.ts";
import { sha256 } from "../evidence/signing.ts";
import { readIfPresent } from "../files.ts";
import { programsOnPath } from "../programs.ts";
import { tryUserGit, userGit } from "./git.ts";
import { type Listing, parseListing } from "./trees.ts";

export interface Location {
  path: string;
  name: string;
  key: string;
  subfolder: string;
  gitDir: string;
}

/** The user's repository as it stands. */
export interface Repository extends Location {
  head: string;
  branch: string | null;
  files: Listing;
  uncommitted: string[];
  config: Map<string, string>;
  author: { name: string; email: string };
  /** The ignore patterns that are kept outside the tree. */
  excludes: string;
}

const OLDEST_GIT = [2, 38];

export async function locateRepository(cwd: string = process.cwd()): Promise<Location | null> {
  if (programsOnPath("git").length === 0) throw new UserError("git is not on PATH.", "Install git 2.38 or later.");
  const args = ["rev-parse", "--show-toplevel", "--git-common-dir", "--show-prefix"];
  const { code, stdout, stderr } = await tryUserGit(cwd, args, { env: { LC_ALL: "C" } });
  if (/dubious ownership/.test(stderr))
    throw new UserError(stderr.split("\n")[0] ?? "", "Add it to git's safe.directory.");
  if (code !== 0) return null;
  const [path = "", common = "", prefix = ""] = stdout.toString().split("\n");
  const gitDir = realpathSync(resolve(cwd, common));
  return { path, name: basename(path), key: sha256(gitDir).slice(0, 16), subfolder: prefix.replace(/\/$/, ""), gitDir };
}

export async function requireRepository(cwd: string = process.cwd()): Promise<Location> {
  const location = await locateRepository(cwd);
  if (location) return location;
  throw new UserError(
    `${cwd} is not a git repository, or not its working tree.`,
    "Change to your project's folder, or run `git init` and commit your files first.",
  );
}

export async function inspectRepository(location: Location): Promise<Repository> {
  const { path, gitDir } = location;
  const [status, settings, tree, version] = await Promise.all([
    tryUserGit(path, ["status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames", "-uall"]),
    userGit(path, ["config", "--list", "-z"]),
    tryUserGit(path, ["ls-tree", "-r", "-z", "HEAD"]),
    userGit(path, ["version"]),
  ]);
  const [major = 0, minor = 0] = (/\d+\.\d+/.exec(version)?.[0] ?? "").split(".").map(Number);
  if (major * 1000 + minor < (OLDEST_GIT[0] ?? 0) * 1000 + (OLDEST_GIT[1] ?? 0)) {
    throw new UserError(`${version} is too old.`, `Install git ${OLDEST_GIT.join(".")} or later.`);
  }
  if (status.code !== 0) {
    throw new UserError(
      `git cannot read this repository: ${status.stderr.trim()}`,
      "Make `git status` work, by installing the filter that it names if there is one.",
    );
  }
  const lines = status.stdout.toString().split("\0");
  const header = (name: string): string =>
    lines.find((line) => line.startsWith(`# branch.${name} `))?.split(" ")[2] ?? "";
  if (tree.code !== 0)
    throw new UserError(
      "This repository has no commit yet.",
      "Commit your files, so that there is a baseline to start from.",
    );
  const config = new Map(
    settings.split("\0").map((entry) => [entry.split("\n", 1)[0] ?? "", entry.replace(/^[^\n]*\n?/, "")]),
  );
  const { env } = process;
  const ownIgnores =
    config.get("core.excludesfile")?.replace(/^~(?=\/)/, homedir()) ||
    join(env.XDG_CONFIG_HOME || join(homedir(), ".config"), "git", "ignore");
  return {
    ...location,
    head: header("oid"),
    branch: header("head") === "(detached)" ? null : header("head"),
    files: parseListing(tree.stdout.toString()),
    uncommitted: lines.flatMap((line) => /^(?:\? |1 (?:\S+ ){7}|u (?:\S+ ){9})(.*)$/s.exec(line)?.[1] ?? []),
    config,
    author: {
      name: env.GIT_AUTHOR_NAME || config.get("user.name") || "LoopForge",
      email: env.GIT_AUTHOR_EMAIL || config.get("user.email") || env.EMAIL || "loopforge@localhost",
    },
    excludes: [ownIgnores, join(gitDir, "info", "exclude")]
      .map((file) => readIfPresent(resolve(path, file)) ?? "")
      .join("\n"),
  };
}
