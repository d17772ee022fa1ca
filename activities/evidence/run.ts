import { join } from "node:path";
import type { Contract, SignedContract } from "../../schemas/contract.ts";
import { UserError } from "../../schemas/user-error.ts";
import { readJsonIfPresent, replaceFile } from "../files.ts";
import { home } from "../installation.ts";
import { digestOf, isSigned, signDigest } from "./signing.ts";

/** A run as this host holds it. */
export interface Run {
  id: string;
  contract: Contract;
  digest: string;
  /** The run's folder: contract, journal, artifacts and store. */
  dir: string;
  /** The bare git repository with the run's baseline and candidates. No sandbox can write it. */
  store: string;
  /** Workspaces and whatever else is thrown away when the run ends. */
  work: string;
  /** The allow-listed variables of the shell that started the run, or this worker's own on another host. */
  env: Record<string, string>;
  /** Whether the user's checkout is on this host, to borrow from and deliver to. */
  atHome: boolean;
}

export function runDir(id: string, ...parts: string[]): string {
  return home("runs", id, ...parts);
}

export function storeDir(id: string): string {
  return runDir(id, "store.git");
}

/** Held-out checks are kept apart from the objects that sandboxes read. */
export function holdoutStore(id: string): { store: string } {
  return { store: runDir(id, "holdout.git") };
}

/** Signs and stores a contract. The values in `env` go to a private file that never leaves this host. */
export function freezeRun(contract: Contract, env: Record<string, string>): Run {
  const digest = digestOf(contract);
  const signed: SignedContract = { contract, digest, signature: signDigest(digest) };
  replaceFile(runDir(contract.id, "environment.json"), JSON.stringify(env));
  replaceFile(runDir(contract.id, "contract.json"), JSON.stringify(signed));
  return loadRun(contract.id);
}

/** Loads a run, provided that this installation's key signed its contract. */
export function loadRun(id: string): Run {
  const dir = runDir(id);
  const signed = readJsonIfPresent<SignedContract>(join(dir, "contract.json"));
  if (!signed) throw new UserError(`There is no run ${id}.`, "See `loopforge list`.");
  const { contract, digest, signature } = signed;
  if (contract.id !== id || digestOf(contract) !== digest || !isSigned(digest, signature)) {
    throw new UserError(
      `The contract of run ${id} is not signed by this installation's key.`,
      "Use the key that started it (LOOPFORGE_KEY). If this is that key, the contract was altered.",
    );
  }
  const env = readJsonIfPresent<Record<string, string>>(join(dir, "environment.json"));
  return {
    id,
    contract,
    digest,
    dir,
    store: storeDir(id),
    work: home("work", id),
    env: env ?? ownEnvironment(),
    atHome: env !== null,
  };
}

function ownEnvironment(): Record<string, string> {
  return process.env as Record<string, string>;
}
