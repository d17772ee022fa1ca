import { createHmac } from "node:crypto";
import { writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import type { Sink } from "../../schemas/connector.ts";
import type { Announce } from "../../schemas/effect.ts";
import type { AnnouncementReceipt, Unsealed } from "../../schemas/receipt.ts";
import { remembered } from "../evidence/remembered.ts";
import type { Run } from "../evidence/run.ts";
import type { Job } from "../job.ts";
import { outputOf } from "../programs.ts";
import { boardMarkdown, boardOf } from "../report/board.ts";
import { listRuns } from "../report/runs.ts";
import type { Summary } from "../report/summary.ts";
import { titleOf } from "../report/words.ts";
import { expandHome } from "../sandbox/confinement.ts";
import { maskSecrets, pickVariables } from "../sandbox/environment.ts";
import { allWatchers } from "../watchers/store.ts";
import type { Notice, SinkContext, Told } from "./connector.ts";
import { sinkVariables } from "./settings.ts";

const TRIES = 3;
const STEP_LIMIT_MS = 30_000;

/** Tells every sink that a run needs a person or has ended. A sink that fails is recorded, and holds nothing up. */
export async function announce(
  run: Run,
  job: Job,
  { id, state, reason, branch }: Announce,
): Promise<Unsealed<AnnouncementReceipt>> {
  const { sinks, objective, repository, origin } = run.contract;
  const notice = {
    key: `${run.id}/${id}`,
    run: run.id,
    watcher: origin?.watcher ?? null,
    state,
    title: titleOf(objective, 200),
    reason,
    branch,
    repository: repository.name,
  };
  return {
    kind: "announcement",
    actions: await tellSinks(sinks, notice, {
      env: run.env,
      cwd: run.atHome ? repository.path : run.dir,
      signal: job.signal,
      run,
    }),
  };
}

export async function tellSinks(
  sinks: Sink[],
  notice: Notice,
  context: SinkContext,
): Promise<AnnouncementReceipt["actions"]> {
  const actions = sinks.map((sink, index) => {
    const name = Object.keys(sink)[0] ?? "";
    const act = async (tries = 1): Promise<AnnouncementReceipt["actions"]> => {
      try {
        const told = await tell(sink, notice, context);
        return told ? [{ sink: name, done: true, detail: told.detail, url: told.url ?? null }] : [];
      } catch (error) {
        context.signal.throwIfAborted();
        const { message, retryMs = 500 * tries } = error as Error & { retryMs?: number };
        // A command may have done its work before it failed.
        if (tries < TRIES && !("command" in sink || "desktop" in sink))
          return delay(retryMs, tries + 1, context).then(act);
        return [
          {
            sink: name,
            done: false,
            detail: maskSecrets(message, Object.values(pickVariables(context.env, sinkVariables(sink)))).slice(0, 300),
            url: null,
          },
        ];
      }
    };
    return context.run ? remembered(context.run, `${notice.key}-${index}`, act) : act();
  });
  return (await Promise.all(actions)).flat();
}

async function tell(sink: Sink, notice: Notice, context: SinkContext): Promise<Told> {
  if ("github" in sink) return (await import("./github.ts")).tellGitHub(sink.github, notice, context);
  const { env, cwd } = context;
  const signal = AbortSignal.any([context.signal, AbortSignal.timeout(STEP_LIMIT_MS)]);
  const json = JSON.stringify(notice);
  const headline = `${notice.run ? `LoopForge run ${notice.run}` : "LoopForge"} ${notice.state === "waiting" ? "needs you" : `is ${notice.state}`}`;
  const text = `${notice.title}\n${notice.reason}${notice.branch ? `\n${notice.branch}` : ""}`.slice(0, 2_500);
  if ("command" in sink) {
    await outputOf("/bin/sh", ["-c", sink.command], { cwd, env, signal, input: `${json}\n` });
  } else if ("webhook" in sink) {
    const signature = createHmac("sha256", env[sink.webhook.secretEnv] ?? "")
      .update(json)
      .digest("hex");
    await post(
      sink.webhook.url,
      json,
      { "x-loopforge-signature": `sha256=${signature}`, "idempotency-key": notice.key },
      signal,
    );
  } else if ("slack" in sink) {
    const escaped = `${headline}: ${text}`.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
    await post(
      env[sink.slack.urlEnv] ?? "",
      JSON.stringify({ text: escaped, mrkdwn: false, unfurl_links: false }),
      {},
      signal,
    );
  } else if ("board" in sink) {
    // The state is published only after this, so it is taken from the notice.
    const runs = listRuns({}).map((each) =>
      each.id === notice.run ? { ...each, state: notice.state as Summary["state"], reason: notice.reason } : each,
    );
    writeFileSync(resolve(cwd, expandHome(sink.board, context)), boardMarkdown(boardOf(runs, allWatchers())));
  } else if (process.platform === "darwin") {
    await outputOf(
      "osascript",
      [
        "-e",
        "on run a",
        "-e",
        "display notification (item 2 of a) with title (item 1 of a)",
        "-e",
        "end run",
        headline,
        text,
      ],
      { env, signal },
    );
  } else
    await outputOf("notify-send", ["--", headline, text.replaceAll("&", "&amp;").replaceAll("<", "&lt;")], {
      env,
      signal,
    });
  return { detail: "told" };
}

async function post(url: string, body: string, headers: Record<string, string>, signal: AbortSignal): Promise<void> {
  const response = await fetch(url, {
    method: "POST",
    body,
    headers: { "content-type": "application/json", ...headers },
    redirect: "error",
    signal,
  });
  const said = (await response.text()).slice(0, 100);
  const retryMs = Math.min(Number(response.headers.get("retry-after")) * 1000, 120_000) || undefined;
  if (!response.ok) throw Object.assign(new Error(`it answered ${response.status} ${said}`), { retryMs });
}
