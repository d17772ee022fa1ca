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

export const BlockedEnvelope = Envelope.extend({ blocked: z.strictObject({ reason: z.string() }) });
export const FindingsEnvelope = Envelope.extend({ findings: z.array(Finding) });
