import type { Independence } from "../../schemas/contract.ts";
import type { Lineage } from "../../schemas/observation.ts";

export const DISTANCE: Independence[] = ["context", "model", "provider"];

/** The least distance between a reviewer and any maker. What was not observed counts as the same. */
export function independenceOf(reviewer: Lineage, makers: Lineage[]): Independence {
  const distances = makers.map((maker) => distance(reviewer, maker));
  return DISTANCE.find((each) => distances.includes(each)) ?? "context";
}

function distance(a: Lineage, b: Lineage): Independence {
  const names = ({ models }: Lineage): string[] =>
    models.map((model) => model.toLowerCase().replace(/^.*\/|-\d{8}$|-latest$|\[.*\]$/g, ""));
  if (names(a).some((name) => names(b).includes(name))) return "context";
  const known = [a, b].every(({ provider }) => ["anthropic", "openai", "google"].includes(provider));
  if (known && a.provider !== b.provider) return "provider";
  const oneCommand = (a.agent === "command") !== (b.agent === "command");
  return oneCommand || (a.models.length > 0 && b.models.length > 0) ? "model" : "context";
}
