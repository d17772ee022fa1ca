import { basename } from "node:path";
import type { Advice } from "../../schemas/advice.ts";
import type { Candidate } from "../../schemas/observation.ts";
import { listed } from "../checks/standing.ts";
import type { Run } from "../evidence/run.ts";
import { tryGit } from "../git/git.ts";
import { type Change, compare, type Listing, listTree, readTexts } from "../git/trees.ts";
import { matcher } from "../globs.ts";
import { perObject } from "../memo.ts";
import { fileAdvice } from "./file-advice.ts";
import { moduleOf, refersTo } from "./imports.ts";
import { languageOf, structureOf } from "./structure.ts";

const MAX_FILES = 200;
/** The fall in the share of files that parse, at which the whole is said to suffer. */
const INTEGRITY_DROP = 0.1;

interface Circumstances {
  scopes: string[][];
  /** Commits between which other work landed that this maker has not seen. */
  landed: { from: string; to: string } | null;
}

const sourceCount = perObject((files: Listing): number => [...files.keys()].filter(languageOf).length);

/** The advice that a whole snapshot gives rise to. Only what the change introduced is reported. */
export async function changeAdvice(
  run: Run,
  candidate: Candidate,
  { scopes, landed }: Circumstances,
): Promise<Advice[]> {
  const { advisor, repository } = run.contract;
  const [{ changes }, files] = await Promise.all([
    compare(run, candidate.base, candidate.commit),
    listTree(run, repository.baseline),
  ]);
  const worth = changes
    .filter(({ path, after }) => after && (languageOf(path) || advisor.rules.length > 0))
    .slice(0, MAX_FILES);
  const texts = await readTexts(
    run,
    worth.flatMap(({ before, after }) => [before, after]),
  );
  const paths = (): string[] => [...files.keys(), ...changes.map(({ path }) => path)];
  const edits = worth.map(({ path, before, after }) => ({
    path,
    old: texts.get(before?.id ?? "") ?? "",
    text: texts.get(after?.id ?? "") ?? "",
  }));
  const advice = (await Promise.all(edits.map((edit) => fileAdvice(advisor, edit, paths)))).flat();

  const broken = advice.flatMap(({ kind, file }) => (kind === "syntax" && file) || []);
  if (broken.length > 1 && broken.length / Math.max(sourceCount(files), broken.length) >= INTEGRITY_DROP) {
    advice.push({
      kind: "integrity",
      file: null,
      message: `${broken.length} source files that used to parse no longer do, of ${sourceCount(files)}.`,
      evidence: broken.slice(0, 5),
    });
  }
  const matchers = scopes.map(matcher);
  const strays = changes.map(({ path }) => path).filter((path) => !matchers.every((matches) => matches(path)));
  if (strays.length > 0)
    advice.push({
      kind: "drift",
      file: strays[0] ?? null,
      message: `Edits have wandered out of scope: ${listed(strays)}.`,
      evidence: strays.slice(0, 5),
    });
  const moved = new Set(landed ? (await compare(run, landed.from, landed.to)).changes.map(({ path }) => path) : []);
  for (const { path } of changes.filter((change) => moved.has(change.path)).slice(0, 5)) {
    advice.push({
      kind: "stale-read",
      file: path,
      message: `${path} was edited on an old view: another task has landed a change to it.`,
      evidence: [landed?.to ?? ""],
    });
  }
  return [...advice, ...(await blastRadius(run, candidate, changes, files))];
}

/** Only the files that mention a removed module's name are parsed. */
async function blastRadius(run: Run, { commit }: Candidate, changes: Change[], files: Listing): Promise<Advice[]> {
  const gone = changes
    .filter(({ path, after }) => !after && languageOf(path))
    .map(({ path }) => path)
    .slice(0, MAX_FILES);
  if (gone.length === 0) return [];
  const names = gone.flatMap((path) => ["-e", basename(moduleOf(path))]);
  const { stdout } = await tryGit(run, ["grep", "-l", "-z", "-I", "-F", "-w", ...names, commit]);
  const entries = new Map([...files, ...changes.flatMap(({ path, after }) => (after ? [[path, after] as const] : []))]);
  const mentioning = stdout
    .toString()
    .split("\0")
    .map((line) => line.slice(commit.length + 1))
    .filter(languageOf)
    .slice(0, 2_000);
  const texts = await readTexts(
    run,
    mentioning.map((path) => entries.get(path)),
  );
  const imports = await Promise.all(
    mentioning.map(async (path) => ({
      path,
      names: (await structureOf(path, texts.get(entries.get(path)?.id ?? "") ?? ""))?.imports ?? [],
    })),
  );
  const remaining = new Set(
    [...entries.keys()].filter((path) => !gone.includes(path) && languageOf(path)).map(moduleOf),
  );
  return gone.flatMap((file): Advice[] => {
    const importers = imports
      .filter((each) => each.names.some((name) => refersTo(each.path, name, file)))
      .map(({ path }) => path);
    if (importers.length === 0 || remaining.has(moduleOf(file))) return [];
    return [
      {
        kind: "blast-radius",
        file,
        message: `${file} was deleted or moved, and is still imported by ${listed(importers)}.`,
        evidence: importers.slice(0, 10),
      },
    ];
  });
}
