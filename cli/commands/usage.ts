import { monthlySpend, monthOf } from "../../activities/evidence/retention.ts";
import { counted, dollars } from "../../activities/report/words.ts";
import { allWatchers } from "../../activities/watchers/store.ts";
import { printJson, say } from "../output.ts";
import { currentRuns } from "../which-run.ts";

export async function usage(options: { json?: boolean }): Promise<void> {
  const [now, all] = [Date.now(), await currentRuns({})];
  const runs = all.filter(({ updatedAt }) => monthOf(updatedAt) === monthOf(now));
  const caps = allWatchers().map(({ name, limits }) => ({ watcher: name, capUsd: limits.monthlyCapUsd }));
  const result = {
    month: monthOf(now),
    costUsd: monthlySpend(now, all),
    runs: runs.length,
    unpricedTokens: runs.reduce((sum, { spent }) => sum + spent.tokens, 0),
    caps,
  };
  if (options.json) return printJson(result);
  say(
    process.stdout,
    `${result.month}: ${dollars(result.costUsd)} in ${counted(result.runs, "run")}.`,
    ...(result.unpricedTokens > 0 ? [`Agents that report no cost used ${result.unpricedTokens} tokens more.`] : []),
    ...caps.map(({ watcher, capUsd }) => `The watcher ${watcher} starts no run past ${dollars(capUsd)}.`),
  );
}
