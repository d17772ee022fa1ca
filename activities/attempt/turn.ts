import type { Agent } from "../../schemas/contract.ts";
import type { Holder, TakeTurn } from "../../schemas/effect.ts";
import { BlockedEnvelope } from "../../schemas/envelope.ts";
import type { TurnReceipt, Unsealed } from "../../schemas/receipt.ts";
import { startAdvisor } from "../advisor/advisor.ts";
import { type CallRequest, callAgent, imageName } from "../agents/call.ts";
import { challengeFor, parseEnvelope } from "../agents/envelope.ts";
import { renderPrompt } from "../agents/prompt.ts";
import { readArtifact } from "../evidence/artifacts.ts";
import { remembered } from "../evidence/remembered.ts";
import type { Run } from "../evidence/run.ts";
import { taskOf } from "../evidence/tasks.ts";
import { keepUnfinished } from "../evidence/unfinished.ts";
import type { Job } from "../job.ts";
import { guidanceFor } from "../memory/guidance.ts";
import { openScratchpad } from "../memory/scratchpad.ts";
import { confinementOf } from "../sandbox/confinement.ts";
import { registriesOf } from "../sandbox/environment.ts";
import type { Layer } from "../sandbox/request.ts";
import { dependenciesOf, SetupFailed } from "../workspace/dependencies.ts";
import { openWorkspace } from "../workspace/workspace.ts";
import { openSteers } from "./steers.ts";

/** One turn of the maker in a fresh context, and the snapshot of what it left. */
export async function takeTurn(run: Run, job: Job, turn: TakeTurn, holder: Holder): Promise<Unsealed<TurnReceipt>> {
  const { contract } = run;
  const { base, previous, attempt } = turn;
  const lane = holder.lane ?? turn.task.id;
  const steers = openSteers(job.owner);
  try {
    const [workspace, layers, guidance] = await Promise.all([
      openWorkspace(run, { lane, base, fence: holder.fence, previous }),
      makerLayers(run, job, turn),
      guidanceFor(run),
    ]);
    workspace.exclude(layers.map(({ path }) => path));
    const scratchpad = openScratchpad(run, workspace.folder, turn.notes);
    const advisor = startAdvisor(run, job, turn, workspace, scratchpad);
    const challenge = challengeFor([run.digest, "maker", turn.task.id, attempt, base]);
    const references = Object.values(contract.frozen);
    const images = [
      ...new Map([...(turn.refusal?.images ?? []), ...references].map((image) => [image.path, image])).values(),
    ];
    const prompt = renderPrompt("maker", {
      ...termsOf(run, turn),
      ...challenge,
      conflicts: workspace.conflicts.join(", "),
      scratchpad: scratchpad.at,
      notes: scratchpad.read(),
      images: images.map(imageName).join(", "),
      extras: [guidance.text, await advisor.opening()].filter(Boolean),
    });
    const request: CallRequest = {
      ...challenge,
      agent: contract.makers[turn.maker] as Agent,
      role: "maker",
      task: turn.task.id,
      attempt,
      prompt,
      images,
      limit: turn.limit,
      tree: { dir: workspace.tree, access: "write" },
      layers,
      shares: [scratchpad.share, ...guidance.shares],
      env: { LOOPFORGE_SCRATCHPAD: scratchpad.at, LOOPFORGE_CANDIDATE: holder.lane?.split("+")[1] ?? "1" },
      network: [...registriesOf(confinementOf(run)).hosts, ...contract.network, ...turn.granted],
      onTool: async (use) => [await advisor.onTool(use), steers.take()].filter(Boolean).join("\n\n") || null,
    };
    // The call is what costs money, so it is kept the moment that it ends.
    const { call, blocked } = await remembered(run, `${job.name}.call`, async () => {
      const answer = await callAgent(run, job, request).catch(async (error) => {
        if (job.signal.aborted) keepUnfinished(run.id, lane, await workspace.snapshot());
        throw error;
      });
      const envelope = parseEnvelope(answer.reply, BlockedEnvelope, challenge);
      return {
        call: answer.call,
        blocked: "value" in envelope ? envelope.value.blocked.reason.slice(0, 2_000).toWellFormed() : null,
      };
    });
    const candidate = await workspace.snapshot();
    return {
      kind: "turn",
      attempt,
      call,
      blocked,
      candidate,
      notes: scratchpad.keep(),
      ...(await advisor.conclude(candidate)),
    };
  } finally {
    steers.close();
  }
}

/** The dependencies of the work so far. If those do not install, the maker needs the baseline's to put that right. */
async function makerLayers(run: Run, job: Job, { base, previous, granted, refusal }: TakeTurn): Promise<Layer[]> {
  const installable = previous?.base === base && !refusal?.summary.startsWith("The set-up command");
  return dependenciesOf(run, job, installable ? previous.commit : base, granted).catch((error) => {
    if (!(error instanceof SetupFailed)) throw error;
    return dependenciesOf(run, job, run.contract.repository.baseline);
  });
}

function termsOf(run: Run, { task: ref, attempt, attemptsAllowed, checks, steers, refusal }: TakeTurn): object {
  const { contract } = run;
  const task = taskOf(run, ref);
  const shared = contract.checks.map((check) => check.run);
  const own = checks.tasks.slice(0, 30).flatMap((each) => taskOf(run, each).checks.map((check) => check.run));
  const scope = task.scope ?? contract.scope;
  return {
    attempt,
    attemptsAllowed,
    objective: task.objective,
    context: task.source ?? (task.objective === contract.objective ? "" : contract.context),
    steered: steers.length > 0,
    steers: steers.map(({ text }) => text),
    checks: checks.run === "pass" ? [...shared, ...own] : own,
    held: checks.run === "pass" ? [] : shared,
    tolerate: contract.tolerate.join(", "),
    heldOut: contract.holdout !== null,
    scope: scope.join() === "**" ? "" : scope.join(", "),
    amend: contract.amend.join(", "),
    visual: contract.visual && { allow: contract.visual.allow.join(", ") || "nothing" },
    reviewed: contract.reviewer !== null,
    refusal: refusal && { ...refusal, feedback: refusal.feedback && readArtifact(run, refusal.feedback).toString() },
  };
}
