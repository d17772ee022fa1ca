import { type AuditStep, auditRun } from "../../activities/evidence/audit.ts";
import { loadRun } from "../../activities/evidence/run.ts";
import { readRecord } from "../../activities/report/record.ts";
import { interruption, printJson, say, streamFor } from "../output.ts";
import { whichRun } from "../which-run.ts";

export async function verify(given: string | undefined, options: { json?: boolean; rerun?: boolean }): Promise<void> {
  const id = await whichRun(given, true);
  const steps = await auditRun(id);
  if (options.rerun && steps.every(({ flaw }) => !flaw)) steps.push(await rerun(id));
  const ok = steps.every(({ flaw }) => !flaw);
  const lines = steps.map(({ name, flaw }) => (flaw ? `FAILED  ${name}: ${flaw}` : `ok      ${name}`));
  say(
    streamFor(options),
    ...lines,
    ok ? `The evidence of run ${id} holds.` : `The evidence of run ${id} does not hold. Do not rely on it.`,
  );
  if (options.json) printJson({ id, ok, steps });
  process.exitCode = ok ? 0 : 1;
}

async function rerun(id: string): Promise<AuditStep> {
  const { state, contract } = readRecord(id);
  const name = "the checks pass when they are run again";
  if (!state.delivered) return { name, flaw: "the run has no accepted work" };
  const { recheck } = await import("../../activities/checks/recheck.ts");
  const { problems } = await recheck(
    loadRun(id),
    state,
    { base: contract.repository.baseline, commit: state.delivered.commit },
    interruption(),
  );
  return { name, flaw: problems[0]?.detail ?? null };
}
