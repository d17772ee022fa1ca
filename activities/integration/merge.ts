import type { MergeBatch } from "../../schemas/effect.ts";
import type { MergeReceipt } from "../../schemas/receipt.ts";
import type { Run } from "../evidence/run.ts";
import { commitTree, mergeTrees } from "../git/trees.ts";

/** Merges candidates one after the other, each as one commit. One that conflicts is left out. */
export async function mergeCandidates(
  run: Run,
  onto: string,
  entries: MergeBatch["entries"],
): Promise<Pick<MergeReceipt, "merged" | "conflicts">> {
  const result: Pick<MergeReceipt, "merged" | "conflicts"> = { merged: [], conflicts: [] };
  for (const { task, commit } of entries) {
    const head = result.merged.at(-1)?.commit ?? onto;
    const { tree, conflicts } = await mergeTrees(run, head, commit);
    if (conflicts.length > 0) result.conflicts.push({ task, files: conflicts.slice(0, 20) });
    else result.merged.push({ task, tree, commit: await commitTree(run, tree, head) });
  }
  return result;
}
