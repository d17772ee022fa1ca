import { prune as pruneHome, RETENTION_MS } from "../../activities/evidence/retention.ts";
import { counted } from "../../activities/report/words.ts";
import { durationMs } from "../../activities/settings/text.ts";
import { UserError } from "../../schemas/user-error.ts";
import { printJson, say, streamFor } from "../output.ts";

export async function prune(options: {
  olderThan?: string;
  undelivered?: boolean;
  dryRun?: boolean;
  json?: boolean;
}): Promise<void> {
  const { olderThan, undelivered = false, dryRun = false } = options;
  const olderThanMs = olderThan === undefined ? RETENTION_MS : durationMs(olderThan);
  if (!(olderThanMs > 0) && !/^0\w?$/.test(olderThan ?? ""))
    throw new UserError(`"${olderThan}" is not a time.`, "Write it with its unit, as in --older-than 7d.");
  const result = await pruneHome({ olderThanMs, undelivered, dryRun });
  const kept =
    result.kept.length > 0
      ? ` Kept ${counted(result.kept.length, "run")} whose work was never merged; --undelivered removes those too.`
      : "";
  say(
    streamFor(options),
    `${dryRun ? "Would remove" : "Removed"} ${counted(result.removed.length, "run")} older than ${olderThan ?? "30d"}.${kept}`,
  );
  if (options.json) printJson(result);
}
