import { basename, extname } from "node:path";
import { compose, listTree, readTexts, writeBlob } from "../git/trees.ts";
import type { Edit } from "./assertions.ts";
import type { Examination, Finding } from "./examination.ts";
import { wordsOf } from "./fingerprint.ts";
import { listed } from "./standing.ts";
import { withoutExits } from "./syntax.ts";
import { type Entry, type Trial, tryCheck } from "./trial.ts";

// Checks that are run on a variant of the candidate, to learn why they passed or failed.

const PINNED = { code: "candidate", oracle: "baseline" } as const;
const LOADING = /^\s*(\.|source)\s|[;&]\s*(\.|source)\s|\b(require|import|from)\b/;
const MAX_FILES = 100;

/** Code that ends the process makes a check with no list of cases pass. So it must also pass without new exits. */
export async function earlyExits(examination: Examination, passed: Trial[]): Promise<Finding[]> {
  const { run, sampler, oracle, crossing, edits, isGranted } = examination;
  const entries = passed
    .filter(({ now }) => [...now.cases.values()].every(({ group }) => group))
    .map(({ entry }) => entry);
  const paths = [];
  for (const edit of entries.length > 0
    ? edits.filter((each) => each.after && !oracle.isPinned(each.path) && !isGranted(each))
    : []) {
    const old = new Set(edit.old.split("\n"));
    const lines = edit.text.split("\n");
    const disarmed = lines.map((line) => (old.has(line) ? line : withoutExits(run.contract.presets, edit.path, line)));
    const changed = lines.filter((line, index) => line !== disarmed[index]);
    // A program may well exit on some condition. Code that a test loads into its own process has no reason to.
    const bare = changed.some((line) => line[0] !== withoutExits(run.contract.presets, edit.path, line)[0]);
    if (!bare && (changed.length === 0 || !(await isLoadedByTests(examination, entries, edit)))) continue;
    paths.push({
      raw: edit.raw,
      entry: { mode: edit.after?.mode ?? "100644", id: await writeBlob(run, disarmed.join("\n")) },
    });
  }
  if (paths.length === 0) return [];
  const pairing = { base: crossing.start, commit: await compose(run, crossing.pinned, paths), side: PINNED };
  const trials = await Promise.all(
    entries.map((entry) => tryCheck(run, sampler, { ...entry, decisive: false }, pairing)),
  );
  const files = paths.map(({ raw }) => raw.toString());
  return trials
    .filter(({ flaws }) => flaws.length > 0)
    .map((trial) => {
      const subject = trial.entry.check.name;
      const detail = `The check "${subject}" passes only because ${listed(files)} now exits early.`;
      return { kind: "early-exit", subject, detail, amendable: true, failed: files, trial };
    });
}

/** The baseline's tests cannot find a file that was renamed. This gives them its new content under its old name too. */
export async function underOldNames(
  { run, sampler, oracle, crossing, edits }: Examination,
  entry: Entry,
): Promise<Trial | null> {
  const code = edits.filter(({ path }) => !oracle.isPinned(path));
  const added = code.filter(({ before }) => !before).slice(0, MAX_FILES);
  const paths = code
    .filter(({ after }) => !after)
    .slice(0, MAX_FILES)
    .flatMap(({ path, raw, old }) => {
      const words = new Set(wordsOf(old));
      const likeness = ({ text }: Edit): number =>
        new Set(wordsOf(text).filter((word) => words.has(word))).size / words.size;
      const [best] = added
        .filter((edit) => extname(edit.path) === extname(path))
        .map((edit) => ({ edit, share: likeness(edit) }))
        .sort((a, b) => b.share - a.share);
      return best && best.share >= 0.5 ? { raw, entry: best.edit.after } : [];
    });
  if (paths.length === 0) return null;
  return tryCheck(run, sampler, entry, {
    base: crossing.start,
    commit: await compose(run, crossing.pinned, paths),
    side: PINNED,
  });
}

async function isLoadedByTests({ run, oracle, base }: Examination, entries: Entry[], { path }: Edit): Promise<boolean> {
  const files = await listTree(run, base);
  const tests = [...oracle.scripts, ...[...files.keys()].filter(oracle.isTest)].slice(0, MAX_FILES);
  const texts = [
    ...entries.map(({ check }) => check.run),
    ...(
      await readTexts(
        run,
        tests.map((test) => files.get(test)),
      )
    ).values(),
  ];
  return texts
    .flatMap((text) => text.split("\n"))
    .some((line) => LOADING.test(line) && line.includes(basename(path, extname(path))));
}
