import * as z from "zod";
import { listOf, Strings } from "./primitives.ts";

/** Something the maker may want to know. Advice never refuses an edit, opens a gate or refunds a budget. */
export const Advice = z.strictObject({
  kind: z.enum(["churn", "rule", "blast-radius", "integrity", "stale-read", "syntax", "layers", "drift", "snapshot"]),
  file: z.string().nullable(),
  message: z.string(),
  evidence: Strings,
});
export type Advice = z.infer<typeof Advice>;

const isExpression = (source: string): boolean => {
  try {
    return Boolean(new RegExp(source));
  } catch {
    return false;
  }
};

/** The `advisor` settings, with their defaults. */
export const AdvisorSettings = z.strictObject({
  breatherAfter: z
    .int()
    .min(1)
    .default(3)
    .describe("Failed tool calls, warnings or refused attempts in a row before a breather"),
  rules: z
    .array(
      z
        .strictObject({
          name: z.string(),
          files: listOf(z.string()).default(["**"]),
          pattern: z.string().optional().describe("Code to avoid, as an ast-grep pattern"),
          regex: z.string().refine(isExpression, "is not a regular expression").optional(),
          message: z.string().default(""),
          gate: z.boolean().default(false).describe("Refuse a candidate that adds a violation"),
        })
        .refine(
          ({ pattern, regex }) => (pattern === undefined) !== (regex === undefined),
          "needs either `pattern` or `regex`",
        ),
    )
    .default([]),
  boundaries: z
    .array(z.strictObject({ from: listOf(z.string()), deny: listOf(z.string()), gate: z.boolean().default(false) }))
    .default([])
    .describe("Files in `from` must not import files in `deny`"),
});
export type AdvisorSettings = z.infer<typeof AdvisorSettings>;
