import { copyFileSync, existsSync, readdirSync, readFileSync, renameSync, rmSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { SignedContract } from "../../schemas/contract.ts";
import type { Receipt } from "../../schemas/receipt.ts";
import { artifactPath, artifactsIn } from "../evidence/artifacts.ts";
import { type Batch, streamPath } from "../evidence/journal.ts";
import { ledgerKey, ledgerPath } from "../evidence/ledger.ts";
import { holdoutStore, type Run, runDir, storeDir } from "../evidence/run.ts";
import { digestOf, sha256 } from "../evidence/signing.ts";
import { createFile, listIfPresent, makeFolder, readIfPresent, replaceFile } from "../files.ts";
import { git, gitText } from "../git/git.ts";
import { initStore } from "../git/store.ts";
import { home } from "../installation.ts";
import { turns } from "../memo.ts";
import { fetchParcels, hubUrl, knownParcels, packParcel, pushParcels, withParcels } from "./parcels.ts";

// What a fleet's hosts send each other. With the local service there is no hub, and all of this does nothing.

const inTurn = turns();

/** Publishes a frozen run: its contract, and its baseline and held-out checks as packs. */
export async function sendRun(run: Run): Promise<void> {
  if (!hubUrl() || !run.atHome || listIfPresent(runDir(run.id, "received")).length > 0) return;
  const { repository, holdout, frozen } = run.contract;
  const packs = listIfPresent(join(run.store, "objects", "pack"))
    .filter((name) => name.endsWith(".pack"))
    .map((name) => `store.git/objects/pack/${name}`);
  if (repository.baseline !== repository.head)
    packs.push(await packOf(run, "store.git", [repository.baseline, `^${repository.head}`]));
  if (holdout) packs.push(await packOf(run, "holdout.git", [holdout.tree]));
  const settings = ["store.git/shallow", "store.git/info/exclude"].filter((path) => existsSync(join(run.dir, path)));
  const [contract, files] = await Promise.all([
    packParcel(run.dir, ["contract.json"]),
    packParcel(run.dir, [...packs, ...settings, ...Object.values(frozen).map(({ path }) => path)]),
  ]);
  const first = await pushParcels({ [`contracts/${run.id}`]: contract, [`files/${run.id}/baseline`]: files }, false);
  // Two machines that watch one source give an item the same id, and the run that reached the hub first stands.
  if (first) return markReceived(run.id, [files]);
  rmSync(run.dir, { recursive: true });
  await receiveRun(run.id);
}

/** Fetches what a worker needs to take a run up. */
export async function receiveRun(id: string): Promise<void> {
  if (!hubUrl() || listIfPresent(runDir(id, "received")).length > 0) return;
  await receiveContracts(id);
  if (existsSync(runDir(id, "contract.json"))) await receiveFiles(id);
}

/** Fetches the contracts of the runs whose ids start with `start`. Their signatures are checked when they are loaded. */
export async function receiveContracts(start: string): Promise<void> {
  for (const [name, parcel] of await fetchParcels([`contracts/${start}`])) {
    const path = runDir(basename(name), "contract.json");
    if (!existsSync(path))
      await withParcels([parcel], (folder) => createFile(path, readFileSync(join(folder, "contract.json"))));
  }
}

/** Fetches every artifact and commit that any host has sent for the run. */
export function receiveFiles(id: string): Promise<void> {
  return inTurn(id, async () => {
    if (!hubUrl()) return;
    const fresh = [...(await fetchParcels([`files/${id}/`])).values()].filter(
      (parcel) => !existsSync(runDir(id, "received", parcel)),
    );
    if (fresh.length === 0) return;
    const { contract }: SignedContract = JSON.parse(readFileSync(runDir(id, "contract.json"), "utf8"));
    for (const store of [storeDir(id), holdoutStore(id).store])
      if (!existsSync(store)) initStore(store, contract.repository.head);
    await withParcels(fresh, async (folder) => {
      // Whoever can write to the hub chooses these names, so only the known kinds are taken.
      for (const path of readdirSync(folder, { recursive: true, encoding: "utf8" })) {
        const [from, to] = [join(folder, path), runDir(id, path)];
        const store = /^(store|holdout)\.git(?=\/.*\.pack$)/.exec(path)?.[0];
        if (store) await git({ store: runDir(id, store) }, ["index-pack", "--stdin"], { input: readFileSync(from) });
        else if (
          /^(artifacts|logs)\/.*\.\w+$|^store\.git\/(shallow|info\/exclude)$/.test(path) &&
          statSync(from).isFile()
        ) {
          renameSync(from, join(makeFolder(dirname(to)), basename(to)));
        }
      }
    });
    markReceived(id, fresh);
  });
}

/** Makes sure that the commits and artifacts which an effect names are on this host. */
export async function receiveInputs(run: Run, effect: object): Promise<void> {
  if (!hubUrl()) return;
  const objects = [
    ...new Set(
      JSON.stringify(effect).match(new RegExp(`(?<=")[0-9a-f]{${run.contract.repository.head.length}}(?=")`, "g")),
    ),
  ];
  const found =
    objects.length > 0 ? await gitText(run, ["cat-file", "--batch-check"], { input: `${objects.join("\n")}\n` }) : "";
  if (found.includes("missing") || artifactsIn(effect).some((artifact) => !existsSync(artifactPath(run, artifact))))
    await receiveFiles(run.id);
}

/** Publishes the artifacts and commits that a receipt names, before Temporal hears of it. */
export async function sendOutputs(run: Run, result: unknown): Promise<void> {
  if (!hubUrl()) return;
  const receipt = result as Receipt;
  const revisions = revisionsOf(run, receipt);
  const paths = [
    ...new Set(artifactsIn(receipt).map(({ path }) => path)),
    ...(revisions ? [await packOf(run, "store.git", revisions)] : []),
  ];
  if (paths.length === 0) return;
  const parcel = await packParcel(run.dir, paths);
  markReceived(run.id, [parcel]);
  await pushParcels({ [`files/${run.id}/${receipt.id.slice(0, 16)}`]: parcel }, true);
}

/** Brings the journals of the runs whose ids start with `start` up to the hub's. Returns whether any grew. */
export async function receiveJournals(start: string): Promise<boolean> {
  let grew = false;
  for (const [name, parcel] of await fetchParcels([`journals/${start}`])) {
    const [, id = ""] = name.split("/");
    const marker = runDir(id, "received-journals", basename(name));
    if (readIfPresent(marker) === parcel) continue;
    const { file, text } = await journalIn(parcel);
    const path = runDir(id, "journal", file);
    if (text.length > (readIfPresent(path)?.length ?? 0)) replaceFile(path, text);
    rmSync(runDir(id, "summary.json"), { force: true });
    replaceFile(marker, parcel);
    grew = true;
  }
  return grew;
}

export async function receiveStream(run: Run, stream: string): Promise<void> {
  if (!hubUrl()) return;
  const name = journalName(run, stream);
  const parcel = (await fetchParcels([name])).get(name);
  if (parcel) replaceFile(streamPath(run.id, stream), (await journalIn(parcel)).text);
}

/** Appends a batch by compare-and-swap on the hub. A batch that is there already, from another try, is left as it is. */
export async function sharingStream(run: Run, { stream, from, events }: Batch, append: () => void): Promise<void> {
  if (!hubUrl()) return append();
  const name = journalName(run, stream);
  const path = streamPath(run.id, stream);
  for (const look of [knownParcels, fetchParcels, fetchParcels]) {
    const parent = (await look([name])).get(name) ?? null;
    const text = parent ? (await journalIn(parent)).text : "";
    const lines = text.split("\n").slice(0, -1);
    if (lines.length < from) continue;
    if (lines.length > from) {
      if (digestOf(JSON.parse(lines[from] ?? "").event) === digestOf(events[0]?.event)) return;
      throw new Error(`The ${stream} journal of run ${run.id} has gone on without this workflow`);
    }
    if (readIfPresent(path) !== text) replaceFile(path, text);
    append();
    if (await pushParcels({ [name]: await packParcel(dirname(path), [basename(path)], parent) }, false)) return;
  }
  throw new Error(`The hub lacks entries of the ${stream} journal of run ${run.id}`);
}

export async function receiveLedger(run: Run): Promise<void> {
  const [parcel] = hubUrl() ? (await fetchParcels([`ledger/${ledgerKey(run)}`])).values() : [];
  const path = ledgerPath(run);
  if (parcel)
    await withParcels([parcel], (folder) =>
      copyFileSync(join(folder, basename(path)), join(makeFolder(dirname(path)), basename(path))),
    );
}

export async function sendLedger(run: Run): Promise<void> {
  if (hubUrl())
    await pushParcels(
      { [`ledger/${ledgerKey(run)}`]: await packParcel(home("ledger"), [basename(ledgerPath(run))]) },
      true,
    );
}

function revisionsOf({ contract }: Run, receipt: Receipt): string[] | null {
  if (receipt.kind === "turn") return [receipt.candidate.commit, `^${receipt.candidate.base}`];
  if (receipt.kind === "delivery") return [receipt.commit, `^${contract.repository.baseline}`];
  const top = receipt.kind === "merge" && receipt.merged.at(-1);
  return top ? [top.commit, `^${receipt.onto}`] : null;
}

/** Gives the pack's path in the run's folder. */
async function packOf(run: Run, store: string, revisions: string[]): Promise<string> {
  const path = `${store}/outgoing/${sha256(revisions.join()).slice(0, 16)}.pack`;
  const input = `${revisions.join("\n")}\n`;
  replaceFile(
    join(run.dir, path),
    await git({ store: join(run.dir, store) }, ["pack-objects", "--revs", "--stdout", "-q"], { input }),
  );
  return path;
}

function journalName({ id }: Run, stream: string): string {
  return `journals/${id}/${sha256(stream).slice(0, 16)}`;
}

function journalIn(parcel: string): Promise<{ file: string; text: string }> {
  return withParcels([parcel], (folder) => {
    const [file = ""] = readdirSync(folder);
    return { file, text: readFileSync(join(folder, file), "utf8") };
  });
}

function markReceived(id: string, parcels: string[]): void {
  for (const parcel of parcels) replaceFile(runDir(id, "received", parcel), "");
}
