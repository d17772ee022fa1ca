import { randomUUID } from "node:crypto";
import { rmSync } from "node:fs";
import { join } from "node:path";
import type { Candidate } from "../../schemas/observation.ts";
import { memo } from "../memo.ts";
import { git, gitScript, gitText, type Store, tryGit } from "./git.ts";

export const [SYMLINK, GITLINK, ABSENT] = ["120000", "160000", "000000"];

export interface Entry {
  mode: string;
  id: string;
}

export type Listing = Map<string, Entry>;

/** One path that differs. A rename is a deletion and an addition. */
export interface Change {
  path: string;
  /** The path's bytes, which need not be UTF-8. */
  raw: Buffer;
  before: Entry | null;
  after: Entry | null;
  insertions: number;
  deletions: number;
}

/** Larger files are never read as text. */
export const MAX_TEXT_BYTES = 2 * 2 ** 20;

// Objects are named by their content, so what is known of one holds in every store.
const listings = memo<Promise<Listing>>(6);
const comparisons = memo<Promise<Comparison>>(64);

interface Comparison {
  tree: string;
  changes: Change[];
}

const COMPARE = 'git rev-parse "$2^{tree}"; git diff-tree -r -z --no-renames --raw --numstat "$1" "$2"';

export function listTree(place: Store, commit: string): Promise<Listing> {
  return listings(commit, async () => parseListing(await gitText(place, ["ls-tree", "-r", "-z", commit])));
}

export function parseListing(output: string): Listing {
  const listing: Listing = new Map();
  for (const line of output.split("\0")) {
    const tab = line.indexOf("\t");
    if (tab > 0)
      listing.set(line.slice(tab + 1), { mode: line.slice(0, 6), id: line.slice(line.indexOf(" ", 7) + 1, tab) });
  }
  return listing;
}

export function compare(place: Store, base: string, commit: string): Promise<Comparison> {
  return comparisons(`${base}..${commit}`, async () =>
    parseComparison(await gitScript(place, COMPARE, [base, commit])),
  );
}

export async function describeCandidate(place: Store, base: string, commit: string): Promise<Candidate> {
  const { tree, changes } = await compare(place, base, commit);
  const total = (key: "insertions" | "deletions"): number => changes.reduce((sum, change) => sum + change[key], 0);
  return { base, commit, tree, files: changes.length, insertions: total("insertions"), deletions: total("deletions") };
}

/** Commits what `workTree` holds on top of `base`. `index` is ours, and knows which files are tracked. */
export async function snapshot(
  place: Store,
  base: string,
  { workTree, index, excludes = "/dev/null" }: { workTree: string; index: string; excludes?: string },
): Promise<Candidate> {
  rmSync(`${index}.lock`, { force: true });
  // Git exits with 1 when it passed over something that it cannot store, such as a repository with no commit.
  const script = `git -c core.excludesFile="$2" add -A --ignore-errors || [ $? = 1 ]; tree=$(git write-tree)
    commit=$(git commit-tree "$tree" -p "$1" -m Snapshot); echo "$commit"; echo "$tree"
    git diff-tree -r -z --no-renames --raw --numstat "$1" "$tree"`;
  const output = await gitScript(place, script, [base, excludes], { workTree, index });
  const end = output.indexOf("\n");
  const commit = output.toString("utf8", 0, end);
  comparisons(`${base}..${commit}`, async () => parseComparison(output.subarray(end + 1)));
  return describeCandidate(place, base, commit);
}

/** A commit on top of `base` with these paths set, or removed where the entry is null. */
export async function compose(
  place: Store,
  base: string,
  paths: { raw: Buffer; entry: Entry | null }[],
): Promise<string> {
  if (paths.length === 0) return base;
  const index = join(place.store, `index-${randomUUID()}`);
  const lines = paths
    .toSorted((a, b) => Number(a.entry !== null) - Number(b.entry !== null))
    .flatMap(({ raw, entry }) => [`${entry?.mode ?? 0} ${entry?.id ?? "0".repeat(base.length)}\t`, raw, "\0"]);
  const script = `git read-tree "$1"; git update-index -z --add --replace --index-info
    tree=$(git write-tree); git commit-tree "$tree" -p "$1" -m Snapshot`;
  try {
    const input = Buffer.concat(lines.map((part) => Buffer.from(part)));
    return (await gitScript(place, script, [base], { index, input })).toString().trim();
  } finally {
    rmSync(index, { force: true });
  }
}

/** The merged tree, which has conflict markers in the files that are named. */
export async function mergeTrees(
  place: Store,
  onto: string,
  commit: string,
): Promise<{ tree: string; conflicts: string[] }> {
  const args = ["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", onto, commit];
  const { code, stdout, stderr } = await tryGit(place, args);
  const [tree, ...conflicts] = stdout.toString().split("\0").filter(Boolean);
  if (!tree || (code !== 0 && code !== 1)) throw new Error(stderr.trim());
  return { tree, conflicts: code === 1 && conflicts.length === 0 ? ["a renamed folder"] : conflicts };
}

export function commitTree(place: Store, tree: string, parent: string): Promise<string> {
  return gitText(place, ["commit-tree", tree, "-p", parent, "-m", "Snapshot"]);
}

export function writeBlob(place: Store, input: string): Promise<string> {
  return gitText(place, ["hash-object", "-w", "--no-filters", "--stdin"], { input });
}

export async function blobSizes(place: Store, ids: string[]): Promise<number[]> {
  if (ids.length === 0) return [];
  const output = await gitText(place, ["cat-file", "--batch-check=%(objectsize)"], { input: `${ids.join("\n")}\n` });
  return output.split("\n").map((size) => Number(size) || 0);
}

/** The text of each blob by its id. Large and binary ones are left out. */
export async function readTexts(place: Store, entries: (Entry | null | undefined)[]): Promise<Map<string, string>> {
  const ids = new Set(entries.flatMap((entry) => (entry && entry.mode !== GITLINK ? entry.id : [])));
  const texts = new Map<string, string>();
  if (ids.size === 0) return texts;
  const script = `git cat-file --batch-check='%(objectname) %(objectsize)' |
    while read -r id size; do [ "$size" = missing ] || [ "$size" -gt "$1" ] || echo "$id"; done | git cat-file --batch`;
  const output = await gitScript(place, script, [`${MAX_TEXT_BYTES}`], { input: `${[...ids].join("\n")}\n` });
  for (let at = 0; at < output.length; ) {
    const start = output.indexOf("\n", at) + 1;
    const [id = "", , size] = output.toString("latin1", at, start - 1).split(" ");
    const content = output.subarray(start, start + Number(size));
    if (!content.includes(0)) texts.set(id, new TextDecoder().decode(content));
    at = start + content.length + 1;
  }
  return texts;
}

const texts = memo<Promise<string | null>>(200);

export async function readText(place: Store, entry: Entry | null | undefined): Promise<string | null> {
  return entry ? texts(entry.id, async () => (await readTexts(place, [entry])).get(entry.id) ?? null) : null;
}

export async function diffText(place: Store, base: string, commit: string, more: string[] = []): Promise<string> {
  return (
    await git(place, ["-c", "core.quotePath=false", "diff-tree", "-r", "-p", "-M", ...more, base, commit])
  ).toString();
}

function parseComparison(output: Buffer): Comparison {
  const end = output.indexOf("\n");
  const fields = output.toString("latin1", end + 1).split("\0");
  const changes: Change[] = [];
  let at = 0;
  for (; fields[at]?.startsWith(":"); at += 2) {
    const [oldMode = "", newMode = "", oldId = "", newId = ""] = (fields[at] ?? "").slice(1).split(" ");
    const raw = Buffer.from(fields[at + 1] ?? "", "latin1");
    const entry = (mode: string, id: string): Entry | null => (mode === ABSENT ? null : { mode, id });
    const [before, after] = [entry(oldMode, oldId), entry(newMode, newId)];
    changes.push({ path: raw.toString(), raw, before, after, insertions: 0, deletions: 0 });
  }
  for (const change of changes) {
    const [added, removed] = (fields[at++] ?? "").split("\t");
    [change.insertions, change.deletions] = [Number(added) || 0, Number(removed) || 0];
  }
  return { tree: output.toString("latin1", 0, end), changes };
}
