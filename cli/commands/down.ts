import { endService } from "../../workers/local-service.ts";
import { printJson, say, streamFor } from "../output.ts";

export async function down(options: { json?: boolean }): Promise<void> {
  const paused = await endService();
  const lines = (paused ?? []).map((id) => `Paused run ${id}. Go on with \`loopforge resume ${id}\`.`);
  say(streamFor(options), ...lines, paused ? "The local service has ended." : "The local service is not running.");
  if (options.json) printJson({ paused: paused ?? [] });
}
