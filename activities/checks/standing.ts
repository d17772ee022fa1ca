import type { Case } from "../../schemas/observation.ts";
import { SEVERAL_FAILED } from "./commands.ts";
import type { Sample } from "./execute.ts";

/** What all the samples of one check on one tree come to. */
export interface Standing {
  colour: "green" | "red" | "mixed";
  timedOut: boolean;
  /** More of its steps failed than failing cases can account for. */
  severalFailed: boolean;
  cases: Map<string, Case>;
}

export function standingOf(samples: Sample[]): Standing {
  const greens = samples.filter(({ result }) => result.status === "passed").length;
  const cases = new Map<string, Case>();
  const appearances = new Map<string, number>();
  for (const each of samples.flatMap((sample) => sample.cases ?? [])) {
    const known = cases.get(each.id);
    cases.set(
      each.id,
      !known || known.status === each.status ? each : { ...known, file: known.file ?? each.file, status: "unstable" },
    );
    appearances.set(each.id, (appearances.get(each.id) ?? 0) + 1);
  }
  for (const [id, each] of cases)
    if (appearances.get(id) !== samples.length) cases.set(id, { ...each, status: "unstable" });
  return {
    colour: greens === samples.length ? "green" : greens === 0 ? "red" : "mixed",
    severalFailed: samples.every(({ result }) => result.exitCode === SEVERAL_FAILED),
    timedOut: samples.some(({ result }) => result.status === "timeout"),
    cases,
  };
}

export function casesWith({ cases }: Standing, status: Case["status"]): Case[] {
  return [...cases.values()].filter((each) => each.status === status);
}

export function leafName(id: string): string {
  return id.split(" > ").at(-1) ?? id;
}

/** Finds what became of each earlier case: by its id, or by its own name where its file or suite was renamed. */
export function successors(before: Standing, after: Standing): (earlier: Case) => Case | undefined {
  const unclaimed = new Map<string, Case[]>();
  for (const each of after.cases.values()) {
    if (!before.cases.has(each.id))
      unclaimed.set(leafName(each.id), [...(unclaimed.get(leafName(each.id)) ?? []), each]);
  }
  const found = new Map(
    [...before.cases.keys()].map((id) => [id, after.cases.get(id) ?? unclaimed.get(leafName(id))?.shift()]),
  );
  // A hand-written report often puts the complaint in the name of a failing case.
  const [earlier, later] = [[...before.cases.values()], [...after.cases.values()]];
  const claimed = new Set(found.values());
  for (const [index, { id, status, group }] of earlier.entries()) {
    const twin = earlier.length === later.length ? later[index] : undefined;
    if (status === "failed" && !group && !found.get(id) && twin && !twin.group && !claimed.has(twin))
      found.set(id, twin);
  }
  return ({ id }) => found.get(id);
}

export function listed(names: string[], most = 5): string {
  const shown = names.slice(0, most).map((name) => name.slice(0, 120));
  return `${shown.join(", ")}${names.length > most ? ` and ${names.length - most} more` : ""}`;
}
