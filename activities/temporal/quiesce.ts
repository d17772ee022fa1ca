import type { Holder, Quiesce } from "../../schemas/effect.ts";
import type { QuiescenceReceipt } from "../../schemas/receipt.ts";
import { updateLedger } from "../evidence/ledger.ts";
import { progressDir } from "../evidence/progress.ts";
import { seal } from "../evidence/receipts.ts";
import { removeFolder } from "../files.ts";
import { sweepProcesses } from "../host/processes.ts";
import { releaseResources } from "../host/resources.ts";
import { letSleep } from "../host/slots.ts";
import { sendLedger } from "../hub/exchange.ts";
import { rememberLessons } from "../memory/lessons.ts";
import { removeWorkspace } from "../workspace/workspace.ts";
import { bindingOf, releaseHost } from "./host.ts";
import { endJobs, ownerOf } from "./jobs.ts";
import { forgetRun, openRun } from "./runs.ts";

/** Ends all that a lane, or a whole run, owns on this host, and says what is left. */
export async function quiesce(holder: Holder, effect: Quiesce): Promise<QuiescenceReceipt> {
  const run = await openRun(holder.run);
  const owner = holder.lane === null ? `${run.id}/` : ownerOf(holder);
  await endJobs((job) => (holder.lane === null ? job.owner.startsWith(owner) : job.owner === owner));
  const left = [...(await sweepProcesses(owner)), ...(await releaseResources(owner))];
  releaseHost(holder);
  await letSleep();
  if (holder.lane !== null) {
    if (effect.final) await removeWorkspace(run, holder.lane);
  } else {
    if (updateLedger(run, effect.ledger)) await sendLedger(run);
    if (effect.final && left.length === 0) {
      rememberLessons(run);
      await Promise.all([run.work, progressDir(run.id)].map(removeFolder));
      forgetRun(run.id);
    }
  }
  return seal<QuiescenceReceipt>(bindingOf(run, holder, null), { kind: "quiescence", left: left.slice(0, 20) });
}
