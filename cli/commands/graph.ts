import { existsSync, writeFileSync } from "node:fs";
import { loadRun } from "../../activities/evidence/run.ts";
import { taskOf } from "../../activities/evidence/tasks.ts";
import { requireRepository } from "../../activities/git/repository.ts";
import { receiveFiles } from "../../activities/hub/exchange.ts";
import { planAsYaml, readPlanFile } from "../../activities/planning/plan-file.ts";
import { readRecord } from "../../activities/report/record.ts";
import { UserError } from "../../schemas/user-error.ts";
import { say, streamFor } from "../output.ts";
import { type StartOptions, settingsFor, startRun } from "../start.ts";

export async function graph(
  objective: string | undefined,
  options: StartOptions & { planOnly?: boolean; out?: string },
): Promise<void> {
  const location = await requireRepository();
  const { file, planOnly, out = "plan.yaml" } = options;
  if ((objective === undefined) === (file === undefined))
    throw new UserError(
      "A graph needs either an objective or a file.",
      'Run `loopforge graph -f plan.yaml`, `-f tasks.md`, or `loopforge graph "objective"`.',
    );
  if (planOnly && (file || options.detach))
    throw new UserError(
      "--plan-only waits for a planner, and cannot go with --file or --detach.",
      "Give it only an objective.",
    );
  if (planOnly && existsSync(out)) throw new UserError(`${out} exists already.`, "Name another file with --out.");
  const plan = file ? await readPlanFile(file) : { objective: objective ?? "", settings: {} };
  const { id, state } = await startRun(
    { ...plan, location, kind: "graph", planOnly, settings: settingsFor(location, plan.settings, options) },
    options,
  );
  if (!planOnly || state !== "completed") return;
  await receiveFiles(id);
  const run = loadRun(id);
  writeFileSync(
    out,
    planAsYaml(
      plan.objective,
      readRecord(id).state.tasks.map((task) => taskOf(run, task)),
    ),
    { flag: "wx" },
  );
  say(streamFor(options), `The plan is in ${out}. Edit it, then run \`loopforge graph -f ${out}\`.`);
}
