import { setTimeout as delay } from "node:timers/promises";
import { Octokit } from "@octokit/core";
import { paginateRest } from "@octokit/plugin-paginate-rest";
import type { GitHubSettings, Sink, Source, WorkItem } from "../../schemas/connector.ts";
import { userGit } from "../git/git.ts";
import { receiveFiles, receiveJournals } from "../hub/exchange.ts";
import { hubUrl } from "../hub/parcels.ts";
import { accountOf } from "../report/account.ts";
import { inert, markdownReport } from "../report/markdown.ts";
import { readRecord } from "../report/record.ts";
import type { Listing, Notice, SinkContext, Told } from "./connector.ts";

type Environment = Record<string, string>;
type Reply = Awaited<ReturnType<Octokit["request"]>>;

const Client = Octokit.plugin(paginateRest);
const LONGEST_WAIT_MS = 65 * 60_000;
const MAX_BODY = 60_000;
/** Replies by URL. One that has not changed costs nothing of the rate limit. */
const replies = new Map<string, Reply>();

export async function labelledIssues(
  source: Extract<Source, { github: object }>["github"],
  env: Environment,
  signal: AbortSignal,
): Promise<Listing> {
  const { client, place } = connect(source, env, signal);
  const listed = await client.paginate("GET /repos/{owner}/{repo}/issues", {
    ...place,
    labels: source.label,
    state: "open",
    direction: "asc",
    per_page: 100,
  });
  const issues = listed.filter((issue) => !issue.pull_request);
  const trusted = new Set<string>();
  // An association such as MEMBER does not mean write access, so each author's permission is asked for.
  for (const username of source.authors === "writers" ? new Set(issues.flatMap(({ user }) => user?.login ?? [])) : []) {
    const reply = await client
      .request("GET /repos/{owner}/{repo}/collaborators/{username}/permission", { ...place, username })
      .catch((error) => (error.status === 404 ? null : Promise.reject(error)));
    if (["admin", "write"].includes(reply?.data.permission ?? "")) trusted.add(username);
  }
  return {
    items: issues.filter(({ user }) => source.authors === "anyone" || trusted.has(user?.login ?? "")).map(itemOf),
    flaws: [],
  };
}

export async function readIssue(settings: GitHubSettings, env: Environment, issue_number: number): Promise<WorkItem> {
  const { client, place } = connect(settings, env, AbortSignal.timeout(90_000));
  return itemOf(
    (await client.request("GET /repos/{owner}/{repo}/issues/{issue_number}", { ...place, issue_number })).data,
  );
}

/** Each write is preceded by a look for its result, so a reply that was lost leads to no second write. */
export async function tellGitHub(
  sink: Extract<Sink, { github: object }>["github"],
  notice: Notice,
  { run, env, signal }: SinkContext,
): Promise<Told> {
  if (!run) return null;
  const { client, place, token } = connect(sink, env, signal);
  const { origin, repository, branch } = run.contract;
  const issue_number = origin?.issue;
  let url: string | undefined;
  if (sink.pullRequest && notice.state === "completed" && notice.branch) {
    if (repository.baseline !== repository.head)
      return { detail: "nothing was published, because the branch holds your uncommitted work" };
    if (hubUrl()) await Promise.all([receiveFiles(run.id), receiveJournals(`${run.id}/`)]);
    const record = readRecord(run.id);
    const header = `Authorization: Basic ${Buffer.from(`x-access-token:${token}`).toString("base64")}`;
    const credentials = {
      GIT_CONFIG_COUNT: "1",
      GIT_CONFIG_KEY_0: `http.${sink.remote}.extraHeader`,
      GIT_CONFIG_VALUE_0: header,
    };
    const sameHost =
      URL.canParse(sink.remote ?? "") &&
      new URL(sink.api ?? "").host.replace(/^api\./, "") === new URL(sink.remote ?? "").host;
    const push = [
      "-c",
      "core.hooksPath=/dev/null",
      "push",
      "--quiet",
      sink.remote ?? "",
      `${record.state.delivered?.commit}:refs/heads/${branch}`,
    ];
    await userGit(run.atHome && !hubUrl() ? repository.path : run.store, push, {
      signal,
      env: { ...(env.SSH_AUTH_SOCK ? { SSH_AUTH_SOCK: env.SSH_AUTH_SOCK } : {}), ...(sameHost ? credentials : {}) },
    });
    const [existing] = await client.paginate("GET /repos/{owner}/{repo}/pulls", {
      ...place,
      head: `${place.owner}:${branch}`,
      state: "all",
    });
    const account = await accountOf(run, record, { state: "completed", reason: notice.reason });
    const body = `${markdownReport(account).slice(0, MAX_BODY)}${issue_number ? `\nCloses #${issue_number}\n` : ""}`;
    url = (
      existing ??
      (
        await client.request("POST /repos/{owner}/{repo}/pulls", {
          ...place,
          head: branch,
          base: sink.base ?? "",
          title: notice.title,
          body,
        })
      ).data
    ).html_url;
  }
  if (!issue_number) return url ? { detail: "opened a pull request", url } : null;
  const marker = "<!-- loopforge status -->";
  const body = `${marker}\nLoopForge run \`${run.id}\` is **${notice.state}**. ${inert(notice.reason)}${url ? `\n\n${url}` : ""}`;
  const comments = await client.paginate("GET /repos/{owner}/{repo}/issues/{issue_number}/comments", {
    ...place,
    issue_number,
    per_page: 100,
  });
  const own = comments.findLast((comment) => comment.body?.startsWith(marker));
  // Anybody can write the marker, and then the comment is not ours to edit.
  const edited =
    own &&
    (await client
      .request("PATCH /repos/{owner}/{repo}/issues/comments/{comment_id}", {
        ...place,
        comment_id: Number(own.id),
        body,
      })
      .catch((error) => (error.status === 403 || error.status === 404 ? null : Promise.reject(error))));
  const comment =
    edited ??
    (await client.request("POST /repos/{owner}/{repo}/issues/{issue_number}/comments", {
      ...place,
      issue_number,
      body,
    }));
  return {
    detail: url ? "opened a pull request, and said so on the issue" : "wrote the status on the issue",
    url: url ?? comment.data.html_url,
  };
}

function itemOf({ number, title, body }: { number: number; title: string; body?: string | null }): WorkItem {
  return { id: `${number}`, title, body: body ?? "" };
}

function connect({ repository = "", api, tokenEnv }: GitHubSettings, env: Environment, signal: AbortSignal) {
  const token = env[tokenEnv] ?? env.GH_TOKEN;
  const client = new Client({ auth: token, baseUrl: api?.replace(/\/$/, ""), userAgent: "loopforge" });
  client.hook.wrap("request", async (request, options) => {
    const key = options.method === "GET" ? `${token} ${client.request.endpoint.parse(options).url}` : null;
    const known = key ? replies.get(key) : undefined;
    Object.assign(
      options.headers,
      { "x-github-api-version": "2022-11-28" },
      known ? { "if-none-match": known.headers.etag } : {},
    );
    for (let tries = 1; ; tries++) {
      options.request = { ...options.request, signal: AbortSignal.any([signal, AbortSignal.timeout(30_000)]) };
      try {
        const reply = await request(options);
        if (replies.size > 500) replies.clear();
        if (key && reply.headers.etag) replies.set(key, structuredClone(reply));
        return reply;
      } catch (error) {
        const { status, response, message } = error as { status?: number; response?: Reply; message: string };
        if (status === 304 && known) return structuredClone(known);
        const waitMs = status === 403 || status === 429 ? rateLimitWait(response?.headers ?? {}, message) : null;
        if (waitMs === null || waitMs > LONGEST_WAIT_MS || tries > 3) throw error;
        await delay(waitMs, undefined, { signal });
      }
    }
  });
  const [owner = "", repo = ""] = repository.split("/");
  return { client, place: { owner, repo }, token };
}

/** A secondary limit gives `retry-after` or asks for a minute. The primary one gives the time that it resets. */
function rateLimitWait(headers: Reply["headers"], message: string): number | null {
  if (headers["retry-after"]) return Number(headers["retry-after"]) * 1000;
  if (headers["x-ratelimit-remaining"] === "0")
    return Math.max(0, Number(headers["x-ratelimit-reset"]) * 1000 - Date.now()) + 500;
  return /secondary rate/i.test(message) ? 60_000 : null;
}
