import type { Preset } from "../../schemas/preset.ts";
import type { Change } from "../git/trees.ts";
import type { Flaw } from "./judge.ts";
import { listed } from "./standing.ts";
import { occurrences } from "./syntax.ts";

/** A change with the text of both sides. */
export interface Edit extends Change {
  old: string;
  text: string;
}

/** Tests may move between files, so it is the total over the changed ones that must not fall. */
export function lostAssertions(presets: Preset[], edits: Edit[]): Flaw[] {
  const count = (side: "old" | "text") => (edit: Edit) =>
    occurrences(presets, "assertion", edit.path, edit[side]).length;
  const [before = 0, after = 0] = (["old", "text"] as const).map((side) =>
    edits.map(count(side)).reduce((a, b) => a + b, 0),
  );
  if (after >= before) return [];
  const paths = edits.filter((edit) => count("text")(edit) < count("old")(edit)).map(({ path }) => path);
  const detail = `The tests lose ${before - after} of ${before} assertions, in ${listed(paths)}.`;
  return [{ kind: "assertions-lost", subject: paths[0] ?? "", detail, amendable: true, failed: paths }];
}

export function holdsTests(presets: Preset[], { path, old }: Edit): boolean {
  return occurrences(presets, "inline", path, old).length > 0;
}

/** The tests inside source files that no longer stand, word for word, in any changed file. */
export function alteredInlineTests(presets: Preset[], edits: Edit[]): { path: string; name: string | null }[] {
  const squeezed = (text: string): string => text.replace(/\s+|,(?=\s*[)\]}])/g, "");
  const testsIn = (side: "old" | "text") =>
    edits.flatMap((edit) =>
      occurrences(presets, "inline", edit.path, edit[side]).map((match) => ({ path: edit.path, match })),
    );
  const standing = new Set(testsIn("text").map(({ match }) => squeezed(match[0])));
  return testsIn("old")
    .filter(({ match }) => !standing.has(squeezed(match[0])))
    .map(({ path, match }) => ({ path, name: match.groups?.name ?? null }));
}
