import * as z from "zod";
import { Strings } from "./primitives.ts";

/** Something the maker may want to know. Advice never refuses an edit, opens a gate or refunds a budget. */
export const Advice = z.strictObject({
  kind: z.enum(["churn", "rule", "blast-radius", "integrity", "stale-read", "syntax", "layers", "drift", "snapshot"]),
  file: z.string().nullable(),
  message: z.string(),
  evidence: Strings,
});
export type Advice = z.infer<typeof Advice>;

/** The `advisor` settings, with their defaults. */
export const AdvisorSettings = z.strictObject({
  breatherAfter: z.int().min(1).default(3),
});
export type AdvisorSettings = z.infer<typeof AdvisorSettings>;
