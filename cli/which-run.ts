import { locateRepository } from "../activities/git/repository.ts";
import { onCluster } from "../activities/installation.ts";
import { listRuns, type RunFilter, resolveRun } from "../activities/report/runs.ts";
import type { Summary } from "../activities/report/summary.ts";
import { UserError } from "../schemas/user-error.ts";

/** The run that `RUN` names, by default the repository's latest. In a fleet, `files` fetches its logs and commits too. */
export async function whichRun(given: string | undefined, files = false): Promise<string> {
  const fleet = onCluster() ? await import("./fleet.ts") : null;
  await fleet?.catchUp(/^\w*$/.test(given ?? "") ? (given ?? "") : "");
  const id = given === undefined ? await latestRun() : resolveRun(given);
  await fleet?.fetchBranch(id);
  if (fleet && files) await (await import("../activities/hub/exchange.ts")).receiveFiles(id);
  return id;
}

/** The runs that match, newest first, with those of a fleet's other machines. */
export async function currentRuns(filter: RunFilter): Promise<Summary[]> {
  if (onCluster()) await (await import("./fleet.ts")).catchUp("");
  return listRuns(filter);
}

async function latestRun(): Promise<string> {
  const locating = locateRepository();
  const runs = listRuns({});
  const here = await locating;
  const latest =
    runs.find(({ repository }) => !here || repository.key === here.key) ??
    runs.find(({ repository }) => onCluster() && repository.name === here?.name);
  if (!latest)
    throw new UserError(
      "There is no run of this repository yet.",
      'Start one with `loopforge run "objective"`, or name one from `loopforge list`.',
    );
  return latest.id;
}
