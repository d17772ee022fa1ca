import { randomUUID } from "node:crypto";
import type { Unsealed, VerificationReceipt } from "../../schemas/receipt.ts";
import { refOf } from "../../workflows/kernel/run/graph.ts";
import type { RunKernelState } from "../../workflows/kernel/run/state.ts";
import type { Run } from "../evidence/run.ts";
import { removeFolder } from "../files.ts";
import { acquireResources, releaseResources } from "../host/resources.ts";
import { home } from "../installation.ts";
import { requireSandbox } from "../sandbox/kind.ts";
import { verify } from "./verify.ts";

/** Puts a delivered change through the mechanical gate again, in this process, reusing nothing. */
export async function recheck(
  stored: Run,
  state: RunKernelState,
  candidate: { base: string; commit: string },
  signal: AbortSignal,
): Promise<Unsealed<VerificationReceipt>> {
  await requireSandbox(stored.contract.sandbox);
  // Visual changes on a moved target are not the candidate's, so pages are compared only against the run's own baseline.
  const visual = candidate.base === stored.contract.repository.baseline ? stored.contract.visual : null;
  const run = {
    ...stored,
    contract: { ...stored.contract, visual },
    work: home("work", `${stored.id}-recheck-${randomUUID().slice(0, 8)}`),
  };
  const job = { owner: `${run.id}-recheck/run`, name: "run/recheck", signal, progress: () => {} };
  const tasks = state.tasks.filter(({ status, hasChecks }) => status === "landed" && hasChecks).map(refOf);
  const checks = { run: state.published === "completed" ? "pass" : "hold", tasks } as const;
  try {
    await acquireResources(run, job);
    return await verify(run, job, {
      task: null,
      candidate,
      checks,
      approvedOracles: state.approvedOracles,
      granted: [],
      limitMs: run.contract.budget.timeMs,
    });
  } finally {
    await Promise.all([releaseResources(job.owner), removeFolder(run.work)]);
  }
}
