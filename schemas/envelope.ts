import * as z from "zod";

/** Every control reply repeats the nonce and subject of its request. */
export const Envelope = z.strictObject({ nonce: z.string(), subject: z.string() });

export const Finding = z.strictObject({
  verdict: z.enum(["CONFIRMED", "PLAUSIBLE"]),
  file: z.string(),
  line: z.int().nonnegative(),
  summary: z.string(),
});
export type Finding = z.infer<typeof Finding>;

export const PlanEnvelope = Envelope.extend({
  tasks: z.array(
    z.strictObject({
      id: z.string(),
      objective: z.string().min(1).max(20_000),
      needs: z.array(z.string()).default([]),
      scope: z.array(z.string().min(1)).min(1).max(50),
      covers: z.array(z.int()).default([]),
    }),
  ),
});
export const TriageEnvelope = Envelope.extend({
  decision: z.enum(["take", "skip", "escalate"]),
  reason: z.string().default(""),
});
export const BlockedEnvelope = Envelope.extend({ blocked: z.strictObject({ reason: z.string() }) });
export const FindingsEnvelope = Envelope.extend({ findings: z.array(Finding) });
