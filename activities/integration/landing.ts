import { existsSync, mkdtempSync, symlinkSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { UserError } from "../../schemas/user-error.ts";
import type { RunKernelState } from "../../workflows/kernel/run/state.ts";
import { recheck } from "../checks/recheck.ts";
import { listed } from "../checks/standing.ts";
import type { Run } from "../evidence/run.ts";
import { makeFolder, removeFolder } from "../files.ts";
import { tryUserGit, userGit } from "../git/git.ts";
import { fetchCommit } from "../git/store.ts";
import { home } from "../installation.ts";
import { titleOf } from "../report/words.ts";
import { borrowedLayers } from "../workspace/borrow.ts";

// `merge` and `undo`. The commit is made in scratch space, with the user's hooks and signing. Their checkout is only
// ever fast-forwarded to it, which git refuses if that would overwrite anything.

/** The request was sound, and nothing landed. Nothing was lost either. */
export class NotLanded extends UserError {
  readonly exitCode = 1;
}

export interface LandingRequest {
  run: Run;
  state: RunKernelState;
  /** The checkout whose current branch is the target. */
  root: string;
  signal: AbortSignal;
  say(line: string): void;
}

const NO_HOOKS = ["-c", "core.hooksPath=/dev/null"];

/** Gives the new commit, or null if the target has the work already. */
export async function mergeRun(request: LandingRequest): Promise<string | null> {
  const { run, state, root, signal, say } = request;
  const { branch, objective } = run.contract;
  const commit = state.delivered?.commit;
  if (!commit)
    throw new UserError(`Run ${run.id} has no accepted work to merge.`, `See why with \`loopforge status ${run.id}\`.`);
  const tip = (await tryUserGit(root, ["rev-parse", "-q", "--verify", `refs/heads/${branch}`])).stdout
    .toString()
    .trim();
  if (tip && tip !== commit)
    throw new NotLanded(
      `${branch} has moved since it was verified.`,
      "Merge it with git yourself, or reset it to what was verified.",
    );
  const last = await lastLanding(root, run.id);
  const contained = await contains(root, commit);
  if (contained && last?.kind !== "Undo") return null;
  const message = `Merge ${branch}\n\n${titleOf(objective, 200)}\n\nLoopForge-Merge: ${run.id}\n`;
  const steps =
    contained && last
      ? ["revert", "--no-commit", last.commit]
      : ["merge", "--no-ff", "--no-commit", "--no-verify-signatures", commit];
  return land(request, steps, message, async (head, merged) => {
    if ((await userGit(root, ["rev-parse", `${merged}^{tree}`])) === state.landings.at(-1)?.tree) return;
    say("The merged tree is not the one that was verified, so it is checked again.");
    await fetchCommit(run, root, merged, 2);
    const { problems } = await recheck(run, state, { base: head, commit: merged }, signal);
    const real = problems.filter(({ kind }) => kind !== "empty");
    if (real[0])
      throw new NotLanded(
        `Not merged: the merged tree does not pass. ${real[0].detail}`,
        `Start a new run from here. The work is safe on ${branch}.`,
      );
  });
}

export async function undoRun(request: LandingRequest): Promise<string> {
  const { run, state, root } = request;
  const commit = state.delivered?.commit;
  const last = await lastLanding(root, run.id);
  if (!commit || last?.kind === "Undo" || !(await contains(root, commit))) {
    throw new UserError(
      `Run ${run.id} is not merged into this branch, so there is nothing to undo.`,
      "Switch to the branch that it was merged into.",
    );
  }
  const target = last
    ? [...(last.parents > 1 ? ["-m", "1"] : []), last.commit]
    : [`${run.contract.repository.baseline}..${commit}`];
  return land(
    request,
    ["revert", "--no-commit", ...target],
    `Revert ${run.contract.branch}\n\nLoopForge-Undo: ${run.id}\n`,
    async () => {},
  );
}

async function land(
  { run, root }: LandingRequest,
  steps: string[],
  message: string,
  approve: (head: string, merged: string) => Promise<void>,
): Promise<string> {
  const safe = `Nothing was changed, and the work is safe on ${run.contract.branch}.`;
  const [head, hooks] = await Promise.all([
    userGit(root, ["rev-parse", "HEAD"]),
    userGit(root, ["rev-parse", "--git-path", "hooks"]),
  ]);
  const folder = mkdtempSync(join(makeFolder(home("work")), "landing-"));
  const scratch = join(folder, "tree");
  try {
    await userGit(root, [...NO_HOOKS, "worktree", "add", "--quiet", "--detach", scratch, head]);
    const applied = await tryUserGit(scratch, [...NO_HOOKS, "-c", "rerere.enabled=false", ...steps]);
    if (applied.code !== 0) {
      const files = (await userGit(scratch, ["diff", "--name-only", "-z", "--diff-filter=U"]))
        .split("\0")
        .filter(Boolean);
      throw new NotLanded(
        files.length > 0 ? `It conflicts with this branch, in ${listed(files)}.` : applied.stderr.trim(),
        `${safe} Resolve it with git, or start a new run from here.`,
      );
    }
    const tree = await userGit(scratch, ["write-tree"]);
    await approve(head, await userGit(scratch, ["commit-tree", "--no-gpg-sign", tree, "-p", head, "-m", "Scratch"]));
    for (const {
      path,
      sources: [source = ""],
    } of await borrowedLayers(run)) {
      if (!existsSync(join(scratch, path)) && existsSync(dirname(join(scratch, path))))
        symlinkSync(source, join(scratch, path));
    }
    const withHooks = ["-c", `core.hooksPath=${resolve(root, hooks)}`];
    const before =
      steps[0] === "merge"
        ? await tryUserGit(scratch, [...withHooks, "hook", "run", "--ignore-missing", "pre-merge-commit"])
        : null;
    const made = before?.code
      ? before
      : await tryUserGit(scratch, [...withHooks, "commit", "--quiet", "--allow-empty", "-m", message]);
    if (made.code !== 0)
      throw new NotLanded(
        `A commit hook or the signer failed:\n${`${made.stdout}${made.stderr}`.trim().slice(-4_000)}`,
        `${safe} Put that right, and try again.`,
      );
    const [commit = "", committed] = (await userGit(scratch, ["rev-parse", "HEAD", "HEAD^{tree}"])).split("\n");
    if (committed !== tree) await approve(head, commit);
    const moved = await tryUserGit(root, [
      "merge",
      "--ff-only",
      "--no-autostash",
      "--no-overwrite-ignore",
      "--no-verify-signatures",
      "--quiet",
      commit,
    ]);
    if (moved.code !== 0)
      throw new NotLanded(
        `Your checkout cannot take it:\n${moved.stderr.trim()}`,
        `${safe} Commit or stash your own changes, and try again.`,
      );
    return commit;
  } finally {
    await tryUserGit(root, ["worktree", "remove", "--force", scratch]);
    await removeFolder(folder);
  }
}

async function contains(root: string, commit: string): Promise<boolean> {
  return (await tryUserGit(root, ["merge-base", "--is-ancestor", commit, "HEAD"])).code === 0;
}

async function lastLanding(
  root: string,
  id: string,
): Promise<{ kind: string; commit: string; parents: number } | null> {
  const found = await userGit(root, [
    "log",
    "-1",
    "--topo-order",
    "--no-show-signature",
    "-E",
    `--grep=^LoopForge-(Merge|Undo): ${id}$`,
    "--format=%H %P%n%B",
  ]);
  const [commit = "", ...parents] = (found.split("\n")[0] ?? "").split(" ");
  return found ? { kind: /^LoopForge-(Merge|Undo):/m.exec(found)?.[1] ?? "", commit, parents: parents.length } : null;
}
