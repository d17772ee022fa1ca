import { join } from "node:path";
import type { Review } from "../../schemas/effect.ts";
import { type Finding, FindingsEnvelope } from "../../schemas/envelope.ts";
import type { Candidate } from "../../schemas/observation.ts";
import type { ReviewReceipt, Unsealed } from "../../schemas/receipt.ts";
import { independenceOf } from "../../workflows/kernel/lineage.ts";
import { askAgent } from "../agents/ask.ts";
import { imageName } from "../agents/call.ts";
import { fenced } from "../checks/excerpt.ts";
import type { Run } from "../evidence/run.ts";
import { taskOf } from "../evidence/tasks.ts";
import { replaceFile } from "../files.ts";
import { compare, diffText, listTree, readText } from "../git/trees.ts";
import type { Job } from "../job.ts";
import { confinementOf } from "../sandbox/confinement.ts";
import { shareOf } from "../sandbox/kind.ts";

/** A longer diff is cut in the prompt, and given whole as a file. */
const MAX_PROMPT_DIFF = 200_000;

/** A cold reviewer's findings. It gets the objective, the diff and the receipts, and none of the maker's words. */
export async function review(
  run: Run,
  job: Job,
  { task, verification, makers, invalid, limit }: Review,
): Promise<Unsealed<ReviewReceipt>> {
  const { reviewer, rubric, objective, context } = run.contract;
  if (!reviewer) throw new Error("A review was asked for, and the contract has no reviewer");
  const { candidate, checks, evidence, oracleEdits, unstable, visual } = verification;
  const diff = await diffText(run, candidate.base, candidate.commit, ["--text"]).then((text) =>
    text.includes("\0") ? diffText(run, candidate.base, candidate.commit) : text,
  );
  const folder = shareOf(confinementOf(run), "review", join(run.work, ".reviews", candidate.commit), "read");
  replaceFile(join(folder.path, "change.diff"), diff);
  const images = visual?.images ?? [];
  const answer = await askAgent(run, job, {
    agent: reviewer,
    role: "reviewer",
    task: task?.id ?? "run",
    attempt: Number(/attempt-(\d+)\./.exec(job.name)?.[1] ?? 1),
    commit: candidate.commit,
    schema: FindingsEnvelope,
    images,
    limit,
    shares: [folder],
    view: {
      objective: task ? taskOf(run, task).objective : objective,
      context: task ? context : "",
      rubric,
      checks: checks.filter(({ heldOut }) => !heldOut),
      vacuous: evidence.newTests === "pass-on-baseline",
      oracleEdits: oracleEdits.join(", "),
      unstable: unstable.join(", "),
      images: images.map(imageName).join(", "),
      diff: fenced(diff.slice(0, MAX_PROMPT_DIFF)),
      wholeDiff: diff.length > MAX_PROMPT_DIFF ? join(folder.at, "change.diff") : "",
      invalid,
    },
  });
  const { call } = answer;
  const receipt = { kind: "review", call, independence: independenceOf(call.lineage, makers) } as const;
  if ("invalid" in answer) return { ...receipt, findings: null, invalid: answer.invalid };
  const findings = answer.value.findings
    .toSorted((a, b) => a.verdict.localeCompare(b.verdict))
    .slice(0, 20)
    .map((finding) => ({
      ...finding,
      file: finding.file.replace(`${run.contract.repository.path}/`, "").replace(/^\.\//, "").slice(0, 500),
      summary: finding.summary.slice(0, 1_000).toWellFormed(),
    }));
  const unseen = images.some(({ digest }) => !call.attached.includes(digest))
    ? "the reviewer did not receive every image"
    : null;
  const flaw = unseen ?? (await unresolvedCitation(run, candidate, findings, images.map(imageName)));
  return { ...receipt, findings: flaw ? null : findings, invalid: flaw };
}

async function unresolvedCitation(
  run: Run,
  { base, commit }: Candidate,
  findings: Finding[],
  images: string[],
): Promise<string | null> {
  for (const { file, line } of findings.filter((finding) => !images.includes(finding.file))) {
    const [files, { changes }] = await Promise.all([listTree(run, base), compare(run, base, commit)]);
    const paths = [file, join(run.contract.repository.subfolder, file)];
    const versions = paths
      .flatMap((path) => [files.get(path), changes.find((change) => change.path === path)?.after])
      .filter(Boolean);
    const lengths = await Promise.all(
      versions.map(async (entry) => (await readText(run, entry))?.split("\n").length ?? Infinity),
    );
    if (!lengths.some((length) => line <= length))
      return `it cited ${JSON.stringify(file)} line ${line}, which does not exist`;
  }
  return null;
}
