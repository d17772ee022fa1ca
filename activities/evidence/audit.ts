import { existsSync } from "node:fs";
import type { JournalEntry } from "../../schemas/event.ts";
import type { Receipt, VerificationReceipt } from "../../schemas/receipt.ts";
import { tryUserGit } from "../git/git.ts";
import { allEntries, eventsOf, type RunRecord, readRecord } from "../report/record.ts";
import { readSummary, summarize } from "../report/summary.ts";
import { artifactPath, artifactsIn, keepFile } from "./artifacts.ts";
import { chainFlaw, laneStream, RUN_STREAM, streamPath, streamsOf } from "./journal.ts";
import { isIntact } from "./receipts.ts";
import { loadRun, type Run } from "./run.ts";
import { digestOf } from "./signing.ts";

export interface AuditStep {
  name: string;
  /** What is wrong, or null. */
  flaw: string | null;
}

/** Audits a run from its files alone, against this installation's key. */
export async function auditRun(id: string): Promise<AuditStep[]> {
  let [run, record]: [Run, RunRecord] | [] = [];
  try {
    run = loadRun(id);
    record = readRecord(id);
  } catch (error) {
    return [
      {
        name: run ? "the journal is whole and signed" : "the contract is signed by this key",
        flaw: (error as Error).message,
      },
    ];
  }
  const receipts = allEntries(record).flatMap(({ event }): Receipt[] => ("receipt" in event ? [event.receipt] : []));
  const all = [...receipts, ...receipts.flatMap((receipt) => (receipt.kind === "merge" && receipt.verification) || [])];
  const broken = all.find((receipt) => !isIntact(receipt) || receipt.binding.contract !== run.digest);
  const cached = digestOf(readSummary(id)) === digestOf(summarize(record));
  return [
    { name: "the contract is signed by this key", flaw: null },
    { name: "the journal is whole and signed", flaw: journalFlaw(run, record) },
    {
      name: `${all.length} receipts are signed and bound to the contract`,
      flaw: broken ? `the ${broken.kind} receipt ${broken.id.slice(0, 12)} is not` : null,
    },
    { name: "the logs and artifacts are as their receipts recorded", flaw: await artifactFlaw(run, all) },
    {
      name: `the journal replays to the state ${record.state.published}`,
      flaw: cached ? acceptanceFlaw(record, all) : "the stored summary says otherwise",
    },
    await branchStep(run, record),
  ];
}

function journalFlaw(run: Run, { own, lanes }: RunRecord): string | null {
  const streams = [[RUN_STREAM, own], ...[...lanes].map(([lane, entries]) => [laneStream(lane), entries])] as [
    string,
    JournalEntry[],
  ][];
  const stray = streamsOf(run.id).find(
    (stream) => !streams.some(([name]) => name === stream) || !existsSync(streamPath(run.id, stream)),
  );
  const unclosed = eventsOf(own, "lane-returned").find(
    ({ closing }) =>
      !eventsOf(lanes.get(closing.lane) ?? [], "lane-closed").some(
        (each) => digestOf(each.closing) === digestOf(closing),
      ),
  );
  const flaw = streams.map(([name, entries]) => chainFlaw(entries, name, run.digest)).find(Boolean);
  const cut = unclosed?.closing.lane ?? stray ?? (own.length === 0 && lanes.size > 0 ? RUN_STREAM : undefined);
  return flaw ?? (cut ? `the journal of ${cut} has lost entries` : null);
}

async function artifactFlaw(run: Run, receipts: Receipt[]): Promise<string | null> {
  for (const artifact of new Map(artifactsIn(receipts).map((each) => [each.path, each])).values()) {
    const path = artifactPath(run, artifact);
    if (!existsSync(path)) return `${artifact.path} is missing`;
    if ((await keepFile(run, path)).digest !== artifact.digest) return `${artifact.path} was altered`;
  }
  return null;
}

/** Whatever landed last must be a tree that a receipt shows to have passed. */
function acceptanceFlaw({ state }: RunRecord, receipts: Receipt[]): string | null {
  const top = state.landings.at(-1);
  const passed = receipts.filter(
    (receipt): receipt is VerificationReceipt => receipt.kind === "verification" && receipt.problems.length === 0,
  );
  return !top || passed.some(({ binding }) => binding.tree === top.tree)
    ? null
    : `no receipt shows that the tree ${top.tree} passed`;
}

async function branchStep({ contract, atHome }: Run, { state }: RunRecord): Promise<AuditStep> {
  const { path } = contract.repository;
  const cwd = atHome && existsSync(path) ? path : process.cwd();
  const resolve = async (name: string): Promise<string> =>
    (await tryUserGit(cwd, ["rev-parse", "-q", "--verify", name])).stdout.toString().trim();
  const [tip, tree] = await Promise.all([
    resolve(`refs/heads/${contract.branch}`),
    resolve(`refs/heads/${contract.branch}^{tree}`),
  ]);
  const { delivered, landings } = state;
  if (!delivered)
    return {
      name: "no branch was delivered",
      flaw: tip ? `${contract.branch} exists, and the journal does not account for it` : null,
    };
  const name = `${contract.branch} is the tree that was verified`;
  if (tip)
    return {
      name,
      flaw:
        tip === delivered.commit && tree === landings[delivered.tasks - 1]?.tree
          ? null
          : `it has moved from ${delivered.commit.slice(0, 12)} to ${tip.slice(0, 12)}`,
    };
  const merged = (await tryUserGit(cwd, ["merge-base", "--is-ancestor", delivered.commit, "HEAD"])).code === 0;
  return merged
    ? { name: "the branch is deleted, and HEAD holds the commit that was verified", flaw: null }
    : { name, flaw: "the branch is gone" };
}
