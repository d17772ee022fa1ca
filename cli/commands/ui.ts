import { spawn } from "node:child_process";
import { workflowIdOf } from "../../activities/engine.ts";
import { loadRun } from "../../activities/evidence/run.ts";
import { onCluster } from "../../activities/installation.ts";
import { askService } from "../../workers/local-service.ts";
import { readServiceState } from "../../workers/service-state.ts";
import { printJson, say } from "../output.ts";
import { whichRun } from "../which-run.ts";

const LINGER_MS = 3_600_000;

export async function ui(given: string | undefined, options: { json?: boolean }): Promise<void> {
  const workflow = given === undefined ? "" : `/${workflowIdOf(loadRun(await whichRun(given)))}`;
  if (!onCluster()) await askService("linger", [LINGER_MS]);
  const { LOOPFORGE_UI, TEMPORAL_ADDRESS = "", TEMPORAL_NAMESPACE } = process.env;
  const root = onCluster()
    ? LOOPFORGE_UI || `http://${TEMPORAL_ADDRESS.replace(/:\d+$/, "")}:8080`
    : readServiceState()?.ui;
  const url = `${root}/namespaces/${(onCluster() && TEMPORAL_NAMESPACE) || "default"}/workflows${workflow}`;
  if (options.json) return printJson({ url });
  say(process.stdout, url);
  if (process.stdout.isTTY)
    spawn(process.platform === "darwin" ? "open" : "xdg-open", [url], { detached: true, stdio: "ignore" })
      .on("error", () => {})
      .unref();
}
