import type { Control, Steer } from "../../schemas/decision.ts";
import type { Announce, Deliver, Holder, MergeBatch, Plan, Review, TakeTurn, Verify } from "../../schemas/effect.ts";
import type {
  AnnouncementReceipt,
  BaselineReceipt,
  DeliveryReceipt,
  MergeReceipt,
  PlanReceipt,
  ReviewReceipt,
  TurnReceipt,
  VerificationReceipt,
} from "../../schemas/receipt.ts";
import { passSteer } from "../attempt/steers.ts";
import { takeTurn } from "../attempt/turn.ts";
import { checkBaseline } from "../checks/baseline.ts";
import { verify } from "../checks/verify.ts";
import { announce } from "../connectors/announce.ts";
import { provenControl } from "../evidence/proof.ts";
import { seal } from "../evidence/receipts.ts";
import type { Run } from "../evidence/run.ts";
import { acquireResources, releaseResources } from "../host/resources.ts";
import { withSlot } from "../host/slots.ts";
import { deliver } from "../integration/deliver.ts";
import { mergeCandidates } from "../integration/merge.ts";
import type { Job } from "../job.ts";
import { plan } from "../planning/plan.ts";
import { review } from "../review/review.ts";
import { bindingOf, claimHost } from "./host.ts";
import { interruptJob, ownerOf } from "./jobs.ts";
import { record, restoreLane, restoreRun } from "./journal.ts";
import { leased } from "./leased.ts";
import { quiesce } from "./quiesce.ts";
import { nextPass, watcherPass } from "./watchers.ts";

export type { Routing } from "./journal.ts";
export type Activities = typeof activities;

/** Every activity. Each wraps a plain function, and seals what it observed. */
export const activities = {
  restoreRun,
  restoreLane,
  record,
  claimHost,
  quiesce,
  authorize: async (run: string, token: string): Promise<Control | null> => provenControl(run, token),
  interrupt: async (run: string, effect: string): Promise<void> => interruptJob(run, effect),
  passSteer: async (holder: Holder, steer: Steer): Promise<void> => passSteer(ownerOf(holder), steer),

  checkBaseline: leased(async (run, job, _: { id: string }, holder) => {
    const body = await withResources(run, job, holder, () => checkBaseline(run, job));
    return seal<BaselineReceipt>(bindingOf(run, holder, body.checks[0]?.tree ?? null), body);
  }),

  takeTurn: leased(async (run, job, effect: TakeTurn, holder) => {
    const body = await withResources(run, job, holder, () => takeTurn(run, job, effect, holder));
    return seal<TurnReceipt>(bindingOf(run, holder, body.candidate.tree), body);
  }),

  verify: leased(verifyAndSeal),

  review: leased(async (run, job, effect: Review, holder) => {
    const body = await withSlot(job, () => review(run, job, effect));
    return seal<ReviewReceipt>(bindingOf(run, holder, effect.verification.candidate.tree), body);
  }),

  plan: leased(async (run, job, effect: Plan, holder) => {
    const body = await withSlot(job, () => plan(run, job, effect));
    return seal<PlanReceipt>(bindingOf(run, holder, null), body);
  }),

  mergeBatch: leased(async (run, job, { onto, entries, ...terms }: MergeBatch, holder) => {
    const { merged, conflicts } = await mergeCandidates(run, onto, entries);
    const top = merged.at(-1);
    const tasks = terms.checks.tasks.filter(({ id }) => !conflicts.some(({ task }) => task === id));
    const request = { ...terms, checks: { ...terms.checks, tasks }, task: null, granted: [] };
    const verification = top
      ? await verifyAndSeal(run, job, { ...request, candidate: { base: onto, commit: top.commit } }, holder)
      : null;
    const binding = bindingOf(run, holder, top?.tree ?? null);
    return seal<MergeReceipt>(binding, { kind: "merge", onto, merged, conflicts, verification });
  }),

  deliver: leased(async (run, _, effect: Deliver, holder) => {
    const binding = bindingOf(run, holder, effect.landings.at(-1)?.tree ?? null);
    return seal<DeliveryReceipt>(binding, await deliver(run, effect));
  }),

  announce: leased(async (run, job, effect: Announce, holder) =>
    seal<AnnouncementReceipt>(bindingOf(run, holder, null), await announce(run, job, effect)),
  ),

  nextPass,
  watcherPass,
};

async function verifyAndSeal(
  run: Run,
  job: Job,
  effect: Omit<Verify, "kind">,
  holder: Holder,
): Promise<VerificationReceipt> {
  const body = await withResources(run, job, holder, () => verify(run, job, effect));
  return seal<VerificationReceipt>(bindingOf(run, holder, body.candidate.tree), body);
}

/** A lane keeps its resources until it closes. The run's own checks give theirs back at once, for the lanes to use. */
async function withResources<Result>(run: Run, job: Job, holder: Holder, work: () => Promise<Result>): Promise<Result> {
  if (run.contract.resources.length === 0) return withSlot(job, work);
  try {
    await acquireResources(run, job);
    return await withSlot(job, work);
  } finally {
    if (holder.lane === null) await releaseResources(job.owner);
  }
}
