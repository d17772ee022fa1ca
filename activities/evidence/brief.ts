import type { Brief, Policy } from "../../schemas/decision.ts";
import { outlineOf } from "../planning/outline.ts";
import { readLedger } from "./ledger.ts";
import type { Run } from "./run.ts";
import { FINISH, taskOf } from "./tasks.ts";

/** What the run's kernel starts from. */
export function briefOf(run: Run): Brief {
  const tasks = run.contract.tasks.map((task) => outlineOf(run, task, null));
  const finish = outlineOf(run, taskOf(run, { id: FINISH, plan: null }), null);
  return { policy: policyOf(run), tasks, finish, ledger: run.contract.again ? {} : readLedger(run) };
}

export function policyOf({ contract, digest }: Run): Policy {
  const { kind, planOnly, independence, parallel, candidates, pick, budget, activeTimeMs } = contract;
  return {
    contract: digest,
    kind,
    baseline: contract.repository.baseline,
    makers: contract.makers.length,
    reviewed: contract.reviewer !== null,
    planned: contract.planner !== null,
    planOnly,
    announced: contract.sinks.length > 0,
    independence,
    parallel,
    candidates,
    pick,
    budget,
    activeTimeMs,
  };
}
