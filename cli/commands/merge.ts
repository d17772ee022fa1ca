import { auditRun } from "../../activities/evidence/audit.ts";
import { loadRun } from "../../activities/evidence/run.ts";
import { requireRepository } from "../../activities/git/repository.ts";
import { type LandingRequest, mergeRun, NotLanded, undoRun } from "../../activities/integration/landing.ts";
import { readRecord } from "../../activities/report/record.ts";
import { interruption, printJson, say, streamFor } from "../output.ts";
import { whichRun } from "../which-run.ts";

export async function merge(given: string | undefined, options: { json?: boolean }): Promise<void> {
  const request = await requestFor(given, options);
  const { id, contract } = request.run;
  const flaw = (await auditRun(id)).slice(0, -1).find((step) => step.flaw)?.flaw;
  if (flaw) throw new NotLanded(`The evidence of run ${id} does not hold: ${flaw}`, `See \`loopforge verify ${id}\`.`);
  const commit = await mergeRun(request);
  const partial = request.state.published === "completed" ? "" : " It holds only some of the run's tasks.";
  request.say(
    commit
      ? `Merged ${contract.branch} as ${commit.slice(0, 8)}.${partial} To take it back: loopforge undo ${id}`
      : `This branch has ${contract.branch} already.`,
  );
  if (options.json) printJson({ id, commit });
}

export async function undo(given: string | undefined, options: { json?: boolean }): Promise<void> {
  const request = await requestFor(given, options);
  const commit = await undoRun(request);
  request.say(`Reverted ${request.run.contract.branch} in ${commit.slice(0, 8)}. The branch itself is kept.`);
  if (options.json) printJson({ id: request.run.id, commit });
}

async function requestFor(given: string | undefined, options: { json?: boolean }): Promise<LandingRequest> {
  const { path: root } = await requireRepository();
  const id = await whichRun(given, true);
  return {
    run: loadRun(id),
    state: readRecord(id).state,
    root,
    signal: interruption(),
    say: (line) => say(streamFor(options), line),
  };
}
