import * as z from "zod";
import { Artifact } from "./primitives.ts";

/** The `visual` settings, with their defaults. */
export const VisualSettings = z.strictObject({
  serve: z.string().optional(),
});
export type VisualSettings = z.infer<typeof VisualSettings>;

/** What the visual gate measured for one candidate. */
export const VisualComparison = z.strictObject({
  /** The before, after and difference images, for the maker and the reviewer. */
  images: z.array(Artifact),
});
export type VisualComparison = z.infer<typeof VisualComparison>;
