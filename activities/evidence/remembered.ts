import { join } from "node:path";
import { readJsonIfPresent, replaceFile } from "../files.ts";
import type { Run } from "./run.ts";

/** Does `work` once. If the worker dies before Temporal hears the result, the next try finds it here. */
export async function remembered<Result>(
  run: Pick<Run, "work">,
  name: string,
  work: () => Promise<Result>,
): Promise<Result> {
  const path = join(run.work, ".results", `${name}.json`);
  const known = readJsonIfPresent<Result>(path);
  if (known !== null) return known;
  const result = await work();
  replaceFile(path, JSON.stringify(result));
  return result;
}
