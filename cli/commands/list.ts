import { existsSync } from "node:fs";
import { locateRepository } from "../../activities/git/repository.ts";
import type { RunFilter } from "../../activities/report/runs.ts";
import { dollars, titleOf } from "../../activities/report/words.ts";
import { coloured } from "../outcome.ts";
import { plain, printJson, say } from "../output.ts";
import { currentRuns } from "../which-run.ts";

export async function list(options: RunFilter & { json?: boolean }): Promise<void> {
  const named = options.repository;
  const repository =
    named && /^[./]/.test(named) && existsSync(named) ? ((await locateRepository(named))?.key ?? named) : named;
  const runs = await currentRuns({ ...options, repository });
  if (options.json) return printJson(runs);
  if (runs.length === 0) return say(process.stdout, 'There are no runs. Start one with `loopforge run "objective"`.');
  const offsetMs = new Date().getTimezoneOffset() * 60_000;
  const rows = runs.map(({ id, state, attempts, spent, createdAt, repository: { name }, title }) => {
    const started = new Date(createdAt - offsetMs).toISOString().slice(0, 16).replace("T", " ");
    const rest = `${`${attempts}`.padStart(8)}  ${dollars(spent.costUsd).padStart(7)}  ${started}  ${titleOf(name, 16).padEnd(16)}  ${titleOf(title, 60)}`;
    return `${id}  ${coloured(process.stdout, state, state.padEnd(14))}  ${plain(rest)}\n`;
  });
  process.stdout.write(
    `RUN       STATE           ATTEMPTS     COST  STARTED           REPOSITORY        OBJECTIVE\n${rows.join("")}`,
  );
}
