import { signDigest } from "../../activities/evidence/signing.ts";
import { fetchParcels } from "../../activities/hub/parcels.ts";
import { onCluster } from "../../activities/installation.ts";
import { requireSandbox } from "../../activities/sandbox/kind.ts";
import { durationMs } from "../../activities/settings/text.ts";
import { UserError } from "../../schemas/user-error.ts";
import { requireHub } from "../fleet.ts";
import { interruption, say } from "../output.ts";

export async function worker(options: {
  slots?: number;
  label?: string[];
  metrics?: string;
  drain?: string;
}): Promise<void> {
  const tell = (line: string): void => say(process.stdout, line);
  if (!onCluster()) {
    throw new UserError(
      "A worker joins a cluster, and TEMPORAL_ADDRESS is not set.",
      "Set it, with LOOPFORGE_HUB and LOOPFORGE_KEY. On one machine, the local service has its own worker.",
    );
  }
  requireHub();
  signDigest("the key must be usable");
  await fetchParcels(["ledger/none"]);
  await requireSandbox("auto", tell).catch(({ message, fix }: UserError) =>
    say(process.stderr, `Only runs with \`sandbox: none\` will work here. ${message} ${fix}`),
  );
  const { runFleetWorker } = await import("../../workers/fleet-worker.ts");
  const { slots = 4, label: labels = [], metrics, drain = "10m" } = options;
  await runFleetWorker({ slots, labels, metrics, drainMs: durationMs(drain), drain: interruption(), say: tell });
  process.exit(0);
}
