import { randomUUID } from "node:crypto";
import { appendFileSync, copyFileSync, existsSync, linkSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { quote } from "shell-quote";
import { UserError } from "../../schemas/user-error.ts";
import { listIfPresent, makeFolder, readIfPresent } from "../files.ts";
import { home } from "../installation.ts";
import { outputOf, programsOnPath } from "../programs.ts";
import { git, gitScript, type Store, tryUserGit, userEnvironment, userGit } from "./git.ts";
import type { Repository } from "./repository.ts";
import { compose, GITLINK, type Listing, listTree, snapshot } from "./trees.ts";

/** How much history an agent can look through. With held-out checks it gets none, since they may once have been there. */
const HISTORY_DEPTH = 100;

/** Lays out an empty repository with no call to git. `like` is any object id of the kind that it is to hold. */
export function initRepository(dir: string, like: string, config: string): void {
  for (const folder of ["objects/info", "objects/pack", "refs/heads", "info"]) makeFolder(join(dir, folder));
  const format = like.length === 64 ? "repositoryformatversion = 1\n[extensions]\nobjectFormat = sha256\n" : "";
  writeFileSync(join(dir, "HEAD"), "ref: refs/heads/main\n");
  writeFileSync(join(dir, "config"), `[core]\n${format}[gc]\nauto = 0\n[maintenance]\nauto = false\n${config}`);
}

export function initStore(store: string, like: string, litter: string[] = []): void {
  initRepository(store, like, "[core]\nbare = true\n[checkout]\nworkers = 0\n[fetch]\nunpackLimit = 1\n");
  writeFileSync(join(store, "info", "exclude"), `${litter.join("\n")}\n`);
}

/** Makes a run's store, which holds all of the baseline and so outlasts the user's repository and every cache. */
export async function createStore(
  store: string,
  repository: Repository,
  litter: string[],
  history: boolean,
): Promise<void> {
  const partial = [...repository.config.keys()].some((key) =>
    /^remote\..*\.promisor$|^extensions\.partialclone$/.test(key),
  );
  const seed = await seedOf(repository, history && !partial ? HISTORY_DEPTH : 1, partial);
  initStore(store, repository.head, [...litter, repository.excludes]);
  appendFileSync(join(store, "config"), conversionSettings(repository));
  for (const file of listIfPresent(join(seed, "objects", "pack"))) {
    linkSync(join(seed, "objects", "pack", file), join(store, "objects", "pack", file));
  }
  if (existsSync(join(seed, "shallow"))) copyFileSync(join(seed, "shallow"), join(store, "shallow"));
}

/** A commit on top of HEAD with the user's uncommitted work, less the files in `except`. */
export async function includeUncommitted(place: Store, repository: Repository, except: string[]): Promise<string> {
  const { head, path: workTree, files } = repository;
  const index = join(place.store, "index-uncommitted");
  await git(place, ["read-tree", head], { index });
  // A sparse checkout lacks files that nobody deleted.
  const absent = [...files.keys()].filter(
    (path) => !existsSync(join(workTree, path)) && !repository.uncommitted.includes(path),
  );
  const { commit } = await snapshot(place, head, { workTree, index });
  const kept = [...absent, ...except].map((path) => ({ raw: Buffer.from(path), entry: files.get(path) ?? null }));
  const script = 'git commit-tree "$1^{tree}" -p "$2" -m "Include the uncommitted work that the run started from"';
  return (await gitScript(place, script, [await compose(place, commit, kept), head])).toString().trim();
}

/** Refuses a repository whose files would be checked out wrongly for want of a filter. */
export async function requireFilters({ path, files, config }: Repository): Promise<void> {
  const attributes = [...files.keys()].filter((file) => /(^|\/)\.gitattributes$/.test(file));
  const text = attributes.map((file) => readIfPresent(join(path, file)) ?? "").join("\n");
  for (const [, name = ""] of text.matchAll(/^[^#\n]*\sfilter=(\S+)/gm)) {
    const command = ["process", "smudge", "clean"].map((kind) => config.get(`filter.${name}.${kind}`)).find(Boolean);
    const program = /^[\w.-]+(?=\s|$)/.exec(command ?? "")?.[0];
    if (command && (!program || programsOnPath(program).length > 0)) continue;
    const used = await tryUserGit(path, ["ls-files", "--", `:(attr:filter=${name})`]);
    if (used.stdout.length === 0) continue;
    throw new UserError(
      `This repository needs the git filter "${name}", which is not installed${program ? `: ${program} is not on PATH` : ""}.`,
      `Install it and set filter.${name}.smudge and filter.${name}.clean with \`git config\`. For LFS, run \`git lfs install\`.`,
    );
  }
}

/** One pack for each baseline, which every run from it links to. */
async function seedOf(repository: Repository, depth: number, partial: boolean): Promise<string> {
  const { path, key, head, files } = repository;
  const seed = home("cache", key, "seeds", `${head}-${depth}`);
  if (existsSync(seed)) return seed;
  const draft = { store: `${seed}.${randomUUID()}` };
  try {
    initStore(draft.store, head);
    // Diffing against nothing makes a partial clone fetch, in one go, the files that it lacks.
    if (partial)
      await userGit(path, [
        "diff-tree",
        "-r",
        "--shortstat",
        await userGit(path, ["hash-object", "-t", "tree", "/dev/null"]),
        head,
      ]);
    await fetchCommit(draft, path, head, depth);
    await fetchSubmodules(draft, path, files);
    renameSync(draft.store, seed);
  } catch (error) {
    if (!existsSync(seed))
      throw new UserError(
        `The baseline cannot be read: ${(error as Error).message}`,
        "Run `git fsck` in the repository.",
      );
  } finally {
    rmSync(draft.store, { recursive: true, force: true });
  }
  return seed;
}

export async function fetchCommit({ store }: Store, from: string, commit: string, depth: number): Promise<void> {
  const options = ["--quiet", "--no-tags", "--no-recurse-submodules", "--update-shallow", `--depth=${depth}`];
  const args = [
    "-c",
    "protocol.version=2",
    "-c",
    "protocol.file.allow=always",
    "-c",
    "core.hooksPath=/dev/null",
    "fetch",
    ...options,
    from,
    commit,
  ];
  await outputOf("git", args, { cwd: store, env: userEnvironment({ GIT_DIR: store }) });
}

async function fetchSubmodules(place: Store, folder: string, files: Listing): Promise<void> {
  for (const [path, { mode, id }] of files) {
    if (mode !== GITLINK || !existsSync(join(folder, path, ".git"))) continue;
    await fetchCommit(place, join(folder, path), id, 1);
    await fetchSubmodules(place, join(folder, path), await listTree(place, id));
  }
}

/** Line endings and filters as the user has them. A filter runs from their checkout, never from a maker's files. */
function conversionSettings({ config, path }: Repository): string {
  const lines = [...config].flatMap(([key, value]) => {
    const [, filter, kind] = /^filter\.(.+)\.(clean|smudge|process|required)$/.exec(key) ?? [];
    if (!filter)
      return /^core\.(autocrlf|eol)$/.test(key) ? `[core]\n${key.slice(5)} = ${JSON.stringify(value)}\n` : [];
    const prelude = `unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_CONFIG_GLOBAL GIT_CONFIG_NOSYSTEM GIT_LITERAL_PATHSPECS; PATH=${quote([process.env.PATH ?? ""])}; cd ${quote([path])} && `;
    const setting = kind === "required" || !value ? value : `${prelude.replaceAll("%", "%%")}${value}`;
    return `[filter ${JSON.stringify(filter)}]\n${kind} = ${JSON.stringify(setting)}\n`;
  });
  return lines.join("");
}
