import type { Appearances } from "../../workflows/kernel/convergence.ts";
import { readJsonIfPresent, replaceFile } from "../files.ts";
import { home } from "../installation.ts";
import type { Run } from "./run.ts";
import { digestOf } from "./signing.ts";

// The ledger outlives a run: how often each failure appeared under each strategy, for one objective on one baseline.

interface Ledger {
  version: 1;
  strategies: Record<string, Appearances>;
}

export function ledgerKey({ contract: { repository, origin, objective } }: Run): string {
  return digestOf([repository.key, repository.baseline, origin?.item ?? null, objective.trim()]);
}

export function ledgerPath(run: Run): string {
  return home("ledger", `${ledgerKey(run)}.json`);
}

export function readLedger(run: Run): Ledger["strategies"] {
  return readJsonIfPresent<Ledger>(ledgerPath(run))?.strategies ?? {};
}

/** Returns whether anything changed. */
export function updateLedger(run: Run, strategies: Ledger["strategies"]): boolean {
  const known = readLedger(run);
  const merged = Object.entries({ ...known, ...strategies }).filter(([, seen]) => Object.keys(seen).length > 0);
  const ledger: Ledger = { version: 1, strategies: Object.fromEntries(merged) };
  if (digestOf(ledger.strategies) === digestOf(known)) return false;
  replaceFile(ledgerPath(run), JSON.stringify(ledger));
  return true;
}
