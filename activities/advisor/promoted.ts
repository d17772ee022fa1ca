import type { Edit } from "../checks/assertions.ts";
import type { Flaw } from "../checks/judge.ts";
import { flawOver } from "../checks/scope.ts";
import type { Run } from "../evidence/run.ts";
import { listTree } from "../git/trees.ts";
import { layerAdvice, ruleAdvice } from "./file-advice.ts";

/** The rules and boundaries that the user made gates. They are measured here afresh: advice itself opens no gate. */
export async function promotedFlaws(run: Run, edits: Edit[]): Promise<Flaw[]> {
  const { advisor, repository } = run.contract;
  const [rules, boundaries] = [advisor.rules.filter(({ gate }) => gate), advisor.boundaries.filter(({ gate }) => gate)];
  if (rules.length + boundaries.length === 0) return [];
  const paths = [...(await listTree(run, repository.baseline)).keys(), ...edits.map(({ path }) => path)];
  const found = await Promise.all(
    edits.flatMap((edit) => [ruleAdvice(rules, edit), layerAdvice(boundaries, edit, () => paths)]),
  );
  return found.flat().flatMap(({ file, message }) => flawOver("rule", [file ?? ""], message));
}
