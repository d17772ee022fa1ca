import { copyFileSync, existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Run } from "../evidence/run.ts";
import { initRepository } from "../git/store.ts";
import { confinementOf } from "../sandbox/confinement.ts";
import { shareOf } from "../sandbox/kind.ts";
import type { Share } from "../sandbox/request.ts";

/** The run's git objects, which a clone reads and cannot write. Held-out checks are not among them. */
export function objectsShare(run: Run): Share {
  return shareOf(confinementOf(run), "objects", join(run.store, "objects"), "read");
}

/** Gives `dir` a repository of its own at `commit`, for the programs inside the sandbox. LoopForge never reads it. */
export function writeClone(run: Run, dir: string, commit: string): void {
  const gitDir = join(dir, ".git");
  const { name, email } = run.contract.repository.author;
  const identity = `[user]\nname = ${JSON.stringify(name)}\nemail = ${JSON.stringify(email)}\n`;
  initRepository(gitDir, commit, `[core]\ncheckStat = minimal\n${identity}`);
  writeFileSync(join(gitDir, "refs", "heads", "main"), `${commit}\n`);
  writeFileSync(join(gitDir, "objects", "info", "alternates"), `${objectsShare(run).at}\n`);
  for (const file of ["shallow", "info/exclude"]) {
    if (existsSync(join(run.store, file))) copyFileSync(join(run.store, file), join(gitDir, file));
    else rmSync(join(gitDir, file), { force: true });
  }
}
