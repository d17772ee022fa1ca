import * as z from "zod";

/** SHA-256, in hex. */
export const Digest = z.string().regex(/^[0-9a-f]{64}$/);

/** The id of a git commit, tree or blob. */
export const ObjectId = z.string().regex(/^[0-9a-f]{40}([0-9a-f]{24})?$/);

/** Safe as a file name, as part of a ref and as part of a workflow id. */
export const Name = z.string().regex(/^[A-Za-z0-9][\w.+-]{0,99}$/);

export const Count = z.int().nonnegative();
export const Milliseconds = z.number().nonnegative();
export const Strings = z.array(z.string());

/** A file kept with a run. Receipts and payloads carry this in place of the content. */
export const Artifact = z.strictObject({
  /** Relative to the run's folder. */
  path: z.string(),
  digest: Digest,
  bytes: Count,
});
export type Artifact = z.infer<typeof Artifact>;

/** In settings, one item stands for a list of one. */
export function listOf<Item extends z.ZodType>(
  item: Item,
): z.ZodType<z.output<Item>[], z.input<Item> | z.input<Item>[]> {
  return z.union([z.array(item), item.transform((one) => [one])]) as never;
}
