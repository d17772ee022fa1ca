import { existsSync } from "node:fs";
import { loadRun } from "../activities/evidence/run.ts";
import { tryUserGit } from "../activities/git/git.ts";
import { locateRepository } from "../activities/git/repository.ts";
import { receiveContracts, receiveFiles, receiveJournals } from "../activities/hub/exchange.ts";
import { hubUrl } from "../activities/hub/parcels.ts";
import { createBranch } from "../activities/integration/deliver.ts";
import { readRecord } from "../activities/report/record.ts";
import { UserError } from "../schemas/user-error.ts";

// What a command fetches from a fleet's hub before it looks at a run.

export function requireHub(): void {
  if (!hubUrl())
    throw new UserError(
      "TEMPORAL_ADDRESS is set, and LOOPFORGE_HUB is not.",
      "Set it to the URL of a bare git repository that every machine can push to. See docs/fleet.md.",
    );
}

export async function catchUp(start: string): Promise<void> {
  requireHub();
  await Promise.all([receiveContracts(start), receiveJournals(start)]);
}

/** Adds the run's accepted branch to the repository here, if this is the run's repository and has never had it. */
export async function fetchBranch(id: string): Promise<void> {
  const { delivered } = readRecord(id).state;
  if (!delivered) return;
  const run = loadRun(id);
  const { path, head } = run.contract.repository;
  const root = (await locateRepository())?.path;
  for (const repository of [root, run.atHome && existsSync(path) ? path : undefined]) {
    if (!repository || (await tryUserGit(repository, ["cat-file", "-e", head])).code !== 0) continue;
    if ((await tryUserGit(repository, ["cat-file", "-e", delivered.commit])).code === 0) return;
    await receiveFiles(id);
    return createBranch(run, repository, delivered.commit);
  }
}
