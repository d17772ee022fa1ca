import { basename, dirname, join } from "node:path";
import { renderPrompt } from "../agents/prompt.ts";
import type { Run } from "../evidence/run.ts";
import { makeFolder } from "../files.ts";
import { gitScript } from "../git/git.ts";
import { listTree, readText, SYMLINK } from "../git/trees.ts";
import { perObject } from "../memo.ts";
import { confinementOf, isWithin } from "../sandbox/confinement.ts";
import { shareOf } from "../sandbox/kind.ts";
import type { Share } from "../sandbox/request.ts";
import { parseManifest } from "../workspace/manifests.ts";
import { lessonsFor } from "./lessons.ts";

const INSTRUCTIONS = /(^|\/)(AGENTS|CLAUDE|GEMINI|copilot-instructions)\.md$/;
const MAX_INSTRUCTIONS = 32_000;
const MAX_SKILLS = 100;

/** The repository's instructions and skills as the baseline has them, and earlier lessons, for every kind of maker. */
export const guidanceFor: (run: Run) => Promise<{ text: string; shares: Share[] }> = perObject(async (run) => {
  const { baseline, subfolder } = run.contract.repository;
  const files = await listTree(run, baseline);
  const paths = [...files.keys()].filter((path) => path.endsWith(".md") && files.get(path)?.mode !== SYMLINK);
  const all = paths.filter((path) => INSTRUCTIONS.test(path));
  const applying = all.filter(
    (path) => /^\.?$|^\.(claude|github)$/.test(dirname(path)) || isWithin(subfolder, dirname(path)),
  );
  const distinct = [...new Map(applying.map((path) => [files.get(path)?.id, path])).values()];
  const instructions = await Promise.all(
    distinct.map(async (path) => ({
      path,
      text: (await readText(run, files.get(path)))?.slice(0, MAX_INSTRUCTIONS).trim(),
    })),
  );

  const skillFiles = paths.filter((path) => path.endsWith("/SKILL.md")).slice(0, MAX_SKILLS);
  const share = shareOf(confinementOf(run), "skills", join(run.work, ".skills"), "read");
  if (skillFiles.length > 0) {
    await gitScript(run, 'to=$1; shift; git archive "$@" | tar -xf - -C "$to"', [
      makeFolder(share.path),
      baseline,
      "--",
      ...skillFiles.map(dirname),
    ]);
  }
  const skills = await Promise.all(
    skillFiles.map(async (path) => {
      const header = await parseManifest(
        "header.yaml",
        /^---\r?\n([\s\S]*?)\n---/.exec((await readText(run, files.get(path))) ?? "")?.[1] ?? "",
      );
      return {
        name: header?.name ?? basename(dirname(path)),
        description: String(header?.description ?? "").slice(0, 500),
        path: join(share.at, path),
      };
    }),
  );
  const nested = all
    .filter((path) => !applying.includes(path))
    .slice(0, 30)
    .join(", ");
  const text = renderPrompt("guidance", {
    instructions,
    nested,
    hasSkills: skills.length > 0,
    skills,
    lessons: lessonsFor(run),
  });
  return { text: text.trim(), shares: skills.length > 0 ? [share] : [] };
});
