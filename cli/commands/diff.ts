import { storeDir } from "../../activities/evidence/run.ts";
import { git } from "../../activities/git/git.ts";
import { latestChange } from "../../activities/report/candidates.ts";
import { readRecord } from "../../activities/report/record.ts";
import { say, writeOut } from "../output.ts";
import { whichRun } from "../which-run.ts";

export async function diff(
  given: string | undefined,
  options: { task?: string; stat?: boolean; raw?: boolean },
): Promise<void> {
  const id = await whichRun(given, true);
  const change = latestChange(readRecord(id), options.task);
  if (!change) return say(process.stderr, `Run ${id} has no candidate yet.`);
  const form = options.stat ? ["--stat"] : options.raw ? ["-p", "--binary"] : ["-p"];
  const patch = await git({ store: storeDir(id) }, ["diff-tree", "-r", "-M", ...form, change.base, change.commit]);
  if (options.raw) return writeOut(patch);
  // What a terminal would act on is shown as ^X. Line endings stay, so that the patch still applies.
  const visible = patch
    .toString("latin1")
    .replace(
      /[^\t\n\f\r -~\x80-\xff]|\r(?!\n)|\xc2[\x80-\x9f]/g,
      (control) => `^${String.fromCharCode((control.charCodeAt(control.length - 1) & 31) + 64)}`,
    );
  await writeOut(Buffer.from(visible, "latin1"));
}
