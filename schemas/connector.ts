import * as z from "zod";

/** A place that is told when a run needs a person or ends. */
export const Sink = z.strictObject({ command: z.string() });
export type Sink = z.infer<typeof Sink>;

/** The work item that a run was started for. Its text is data. */
export const Origin = z.strictObject({ watcher: z.string().nullable(), item: z.string() });
export type Origin = z.infer<typeof Origin>;
