import { join } from "node:path";
import type { Check, Contract } from "../../schemas/contract.ts";
import { UserError } from "../../schemas/user-error.ts";
import { oracleOf } from "../checks/oracle.ts";
import { listed } from "../checks/standing.ts";
import { digestOf } from "../evidence/signing.ts";
import { readUntrusted } from "../files.ts";
import type { Repository } from "../git/repository.ts";
import { MAX_TEXT_BYTES } from "../git/trees.ts";
import { parseManifest, type ReadFile, valueAt } from "../workspace/manifests.ts";

/** An uncommitted test may be the one that the user wants passed, or one that they do not want yet. They must say. */
export async function refuseUncommittedOracle(
  repository: Repository,
  paths: string[],
  terms: Pick<Contract, "presets" | "protect" | "objective">,
  checks: Check[],
  read: ReadFile,
): Promise<void> {
  if (paths.length === 0) return;
  const oracle = await oracleOf({ ...terms, subfolder: repository.subfolder }, checks, repository.files, read);
  const ambiguous: string[] = [];
  for (const path of paths) {
    const keys = oracle.keysOf(path);
    const texts =
      keys.length > 0
        ? [await read(path), readUntrusted(join(repository.path, path), MAX_TEXT_BYTES)?.toString() ?? null]
        : [];
    const pinned = await Promise.all(
      texts.map(async (text) =>
        parseManifest(path, text).then((document) => digestOf(keys.map((key) => valueAt(document, key) ?? null))),
      ),
    );
    if (oracle.isPinned(path) || oracle.unwritten.includes(path) || pinned[0] !== pinned[1]) ambiguous.push(path);
  }
  if (ambiguous.length === 0) return;
  throw new UserError(
    `These files decide whether the checks pass, and have uncommitted changes: ${listed(ambiguous)}.`,
    "Commit them, or pass --dirty include to start from your working tree, or --dirty ignore to start from HEAD.",
  );
}
