import { resolve } from "node:path";
import { MAX_ITEM_BYTES, type Source, WorkItem } from "../../schemas/connector.ts";
import { logPath } from "../evidence/artifacts.ts";
import type { Run } from "../evidence/run.ts";
import type { Job } from "../job.ts";
import { confinementOf } from "../sandbox/confinement.ts";
import { runSandboxed } from "../sandbox/sandbox.ts";
import { readUserFile } from "../settings/text.ts";
import { withCheckout } from "../workspace/checkouts.ts";
import { objectsShare } from "../workspace/clone.ts";
import { dependenciesOf } from "../workspace/dependencies.ts";
import type { Listing } from "./connector.ts";

const PROBE_LIMIT_MS = 5 * 60_000;
const MAX_PROBE_BYTES = 32 * 2 ** 20;
const MAX_ITEMS = 10_000;

/** Throws if the source cannot be read at all. */
export async function readSource(source: Source, run: Run, job: Job, env: Record<string, string>): Promise<Listing> {
  if ("github" in source) return (await import("./github.ts")).labelledIssues(source.github, env, job.signal);
  if ("command" in source) return parseItems(await probe(source.command, run, job));
  const { parseTaskList } = await import("../planning/task-list.ts");
  const { tasks } = parseTaskList(readUserFile(resolve(run.contract.repository.path, source.file)), source.file);
  const ready = tasks.filter(({ done, needs }) => !done && !needs?.length);
  return {
    items: ready.map(({ id, title, objective }) => ({ id, title, body: objective.slice(title.length).trim() })),
    flaws: [],
  };
}

export function parseItems(output: string): Listing {
  const items = new Map<string, WorkItem>();
  const flaws: string[] = [];
  for (const [index, line] of output.split("\n").entries()) {
    if (line.trim() === "") continue;
    const flaw = (what: string): unknown =>
      flaws.length < 20 && flaws.push(`Probe output, line ${index + 1}: ${what}. It was skipped.`);
    try {
      const { data, error } = WorkItem.safeParse(JSON.parse(line.trim()));
      if (!data)
        flaw(
          `${error.issues[0]?.path.join(".") || "the item"} is missing, too long (a body may have ${MAX_ITEM_BYTES} characters) or of the wrong type`,
        );
      else if (items.size >= MAX_ITEMS) flaw(`there are more than ${MAX_ITEMS} items`);
      else if (!items.has(data.id)) items.set(data.id, data);
    } catch {
      flaw("it is not JSON");
    }
  }
  return { items: [...items.values()], flaws };
}

async function probe(command: string, run: Run, job: Job): Promise<string> {
  const { repository, network } = run.contract;
  const output = { stdout: "", stderr: "" };
  const layers = await dependenciesOf(run, job, repository.baseline);
  const { exitCode, ending } = await withCheckout(run, repository.baseline, (dir) =>
    runSandboxed({
      confinement: confinementOf(run),
      job,
      argv: ["/bin/sh", "-c", command],
      tree: { dir, access: "throwaway" },
      layers,
      shares: [objectsShare(run)],
      network: network.length > 0 ? network : undefined,
      log: logPath(run, job.name),
      timeoutMs: PROBE_LIMIT_MS,
      onOutput(lines, from) {
        if (output[from].length <= MAX_PROBE_BYTES) output[from] += lines;
        return output[from].length > MAX_PROBE_BYTES ? "finished" : undefined;
      },
    }),
  );
  if (output.stdout.length > MAX_PROBE_BYTES)
    throw new Error(`The probe printed more than the limit of ${MAX_PROBE_BYTES} bytes.`);
  if (exitCode !== 0)
    throw new Error(
      `The probe ${ending === "timeout" ? "ran out of time" : `exited with ${exitCode}`}. ${output.stderr.trim().slice(-500)}`.trim(),
    );
  return output.stdout;
}
