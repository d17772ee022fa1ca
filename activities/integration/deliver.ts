import { existsSync } from "node:fs";
import type { Landing } from "../../schemas/decision.ts";
import type { Deliver } from "../../schemas/effect.ts";
import type { DeliveryReceipt, Unsealed } from "../../schemas/receipt.ts";
import { UserError } from "../../schemas/user-error.ts";
import type { Run } from "../evidence/run.ts";
import { taskOf } from "../evidence/tasks.ts";
import { git, gitText, identityVariables, tryUserGit, userGit } from "../git/git.ts";
import { onCluster } from "../installation.ts";
import { titleOf } from "../report/words.ts";

/** Writes one commit for each landed task, and adds the branch. Doing it again gives the same commits. */
export async function deliver(run: Run, { landings, previous }: Deliver): Promise<Unsealed<DeliveryReceipt>> {
  const { branch, repository, createdAt } = run.contract;
  const env = identityVariables(repository.author, createdAt);
  let commit = previous?.commit ?? repository.baseline;
  for (const landing of landings.slice(previous?.tasks ?? 0)) {
    commit = await gitText(run, ["commit-tree", landing.tree, "-p", commit], { env, input: messageOf(run, landing) });
  }
  if (!onCluster()) await createBranch(run, repository.path, commit);
  return { kind: "delivery", branch, commit, tasks: landings.length };
}

/** Copies the commits into a repository and points the run's branch at them. A branch that someone else moved stays. */
export async function createBranch(run: Run, repository: string, commit: string): Promise<void> {
  const {
    branch,
    repository: { head },
  } = run.contract;
  if (!existsSync(repository))
    throw new UserError(
      `The repository ${repository} is gone.`,
      "Put it back and run `loopforge resume`. The work is safe.",
    );
  const [pack, found] = await Promise.all([
    git(run, ["pack-objects", "--revs", "--stdout", "-q"], { input: `${commit}\n^${head}\n` }),
    tryUserGit(repository, ["rev-parse", "-q", "--verify", `refs/heads/${branch}`]),
  ]);
  const current = found.stdout.toString().trim();
  if (current === commit) return;
  await userGit(repository, ["unpack-objects", "-q"], { input: pack });
  if (current) {
    const behind = (await tryUserGit(repository, ["merge-base", "--is-ancestor", current, commit])).code === 0;
    const inUse = (await userGit(repository, ["worktree", "list", "--porcelain"]))
      .split("\n")
      .includes(`branch refs/heads/${branch}`);
    if (!behind || inUse) {
      throw new UserError(
        `The branch ${branch} ${inUse ? "is checked out" : "has commits of its own"}, so more work cannot be added to it.`,
        `${inUse ? "Switch to another branch" : "Rename it"}, and run \`loopforge resume\`.`,
      );
    }
  }
  await userGit(repository, [
    "-c",
    "core.hooksPath=/dev/null",
    "update-ref",
    "-m",
    `loopforge: run ${run.id}`,
    `refs/heads/${branch}`,
    commit,
    current,
  ]);
}

function messageOf(run: Run, { task, receipts }: Landing): string {
  const objective = taskOf(run, task)
    .objective.replaceAll("\r\n", "\n")
    .replace(/[^\P{Cc}\n\t]/gu, "")
    .trim();
  const title = titleOf(objective, 72);
  const body = objective === title ? [] : [objective.slice(0, 4_000), ""];
  const trailers = [
    `LoopForge-Run: ${run.id}`,
    `LoopForge-Task: ${task.id}`,
    `LoopForge-Contract: ${run.digest}`,
    ...receipts.map((id) => `LoopForge-Receipt: ${id}`),
  ];
  return [title, "", ...body, ...trailers, ""].join("\n");
}
