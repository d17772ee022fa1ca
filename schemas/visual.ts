import * as z from "zod";
import { Artifact, Digest, listOf, ObjectId, Strings } from "./primitives.ts";

const Step = z.union([
  z.strictObject({ click: z.string() }),
  z.strictObject({ fill: z.string(), with: z.string() }),
  z.strictObject({ wait: z.union([z.string(), z.int().min(0).max(30_000)]).describe("A selector, or milliseconds") }),
]);

export const VisualState = z.strictObject({
  name: z.string().regex(/^[\w.-]{1,60}$/, "must be letters, digits, dots, dashes or underscores"),
  path: z.string().startsWith("/").default("/"),
  viewport: z
    .string()
    .regex(/^[1-9]\d{1,3}x[1-9]\d{1,3}$/, "must be WIDTHxHEIGHT")
    .default("1280x800"),
  colorScheme: z.enum(["light", "dark"]).default("light"),
  steps: z.array(Step).max(50).default([]),
  mask: listOf(z.string()).default([]).describe("Selectors of what changes by itself"),
  reference: z.string().optional().describe("A design image, shown to the maker and the reviewer"),
});
export type VisualState = z.infer<typeof VisualState>;

/** The `visual` settings, with their defaults. */
export const VisualSettings = z
  .strictObject({
    serve: z.string().optional().describe("Starts the app on $PORT"),
    capture: z.string().optional().describe("Writes STATE.png, and optionally STATE.json, into $LOOPFORGE_CAPTURES"),
    states: z
      .array(VisualState)
      .min(1)
      .max(100)
      .prefault([{ name: "home" }]),
    allow: listOf(z.string()).default([]).describe("Selectors, or layout ids, of what is meant to change"),
    unique: z
      .int()
      .min(1)
      .optional()
      .describe("How many states must look different. Default: as many as on the baseline"),
    tolerance: z
      .strictObject({
        position: z.number().min(0).default(0.75).describe("In pixels"),
        color: z
          .number()
          .min(0)
          .max(1)
          .default(0.02)
          .describe("The difference in colour below which two pixels are the same"),
        pixels: z.int().min(0).default(4).describe("Changed pixels that count as none"),
        contrast: z
          .number()
          .min(1)
          .default(2)
          .describe("The ratio that text inside `allow` must keep. WCAG asks for 4.5"),
      })
      .prefault({}),
  })
  .refine(
    ({ serve, capture }) => (serve === undefined) !== (capture === undefined),
    "needs either `serve` or `capture`",
  )
  .refine(
    ({ states }) => new Set(states.map(({ name }) => name)).size === states.length,
    "has two states with one name",
  );
export type VisualSettings = z.infer<typeof VisualSettings>;

/** Left, top, width and height, in pixels of the image. */
export const Box = z.tuple([z.number(), z.number(), z.number(), z.number()]);
export type Box = z.infer<typeof Box>;

/** One element of a layout file. Parents come before their children. */
export const LayoutNode = z.object({
  id: z.string(),
  parent: z.string().nullable().default(null),
  box: Box,
  text: z.string().default(""),
  style: z.record(z.string(), z.string()).default({}),
  allowed: z.boolean().default(false),
  contrast: z.number().nullable().default(null),
  clipped: z.boolean().default(false),
  covered: z.boolean().default(false),
});
export type LayoutNode = z.infer<typeof LayoutNode>;

export const Layout = z.object({ nodes: z.array(LayoutNode).max(50_000) });

export const Capture = z.strictObject({
  state: z.string(),
  tree: ObjectId,
  environment: Digest,
  image: Artifact,
  layout: Artifact.nullable(),
});
export type Capture = z.infer<typeof Capture>;

/** What the visual gate measured for one candidate. */
export const VisualComparison = z.strictObject({
  states: z.array(
    z.strictObject({ before: Capture, after: Capture, difference: Artifact, regions: z.array(Box), vetoes: Strings }),
  ),
  unique: z.int(),
  /** The before, after, difference and reference images, for the maker and the reviewer. */
  images: z.array(Artifact),
});
export type VisualComparison = z.infer<typeof VisualComparison>;
