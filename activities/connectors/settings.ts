import type { GitHubSettings, Sink } from "../../schemas/connector.ts";
import { UserError } from "../../schemas/user-error.ts";
import type { Repository } from "../git/repository.ts";
import { onCluster } from "../installation.ts";

const REMOTE = /^(?:\w+:\/\/)?(?:[^@/]+@)?([\w.-]+)(?::\d+)?[:/]([\w.-]+\/[\w.-]+?)(?:\.git)?\/?$/;
const DESKTOP_VARIABLES = ["DISPLAY", "WAYLAND_DISPLAY", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR"];

/** The variables that a sink reads. They stay in the worker, and no sandbox gets them. */
export function sinkVariables(sink: Sink): string[] {
  if ("github" in sink)
    return [sink.github.tokenEnv, "GH_TOKEN", "SSH_AUTH_SOCK", "GITHUB_API_URL", "GITHUB_REPOSITORY"];
  if ("webhook" in sink) return [sink.webhook.secretEnv];
  if ("slack" in sink) return [sink.slack.urlEnv];
  return "desktop" in sink ? DESKTOP_VARIABLES : [];
}

/** Fills in what the sinks leave to the repository, and refuses one that could not work. */
export function resolveSinks(sinks: Sink[], repository: Repository, env: NodeJS.ProcessEnv): Sink[] {
  return sinks.map((sink) => {
    const [needed] = "desktop" in sink ? [] : sinkVariables(sink);
    if (needed && !env[needed] && !("github" in sink && env.GH_TOKEN) && !onCluster()) {
      throw new UserError(
        `${needed} is not set, and the ${Object.keys(sink)[0]} connector needs it.`,
        `Export ${needed}, or take the connector out of \`notify\`.`,
      );
    }
    if (!("github" in sink)) return sink;
    const {
      pullRequest,
      remote = repository.config.get("remote.origin.url")?.replace(/(?<=^https?:\/\/)[^@/]+@/, ""),
      base = repository.branch ?? undefined,
    } = sink.github;
    if (pullRequest && (!remote || !base)) {
      throw new UserError(
        `A pull request needs ${remote ? "a base branch, and HEAD is detached" : "a remote, and there is no `origin`"}.`,
        "Set `remote` and `base` under `notify: github`.",
      );
    }
    return { github: { ...resolveGitHub(sink.github, repository, env), ...(pullRequest ? { remote, base } : {}) } };
  });
}

export function resolveGitHub<Given extends GitHubSettings>(
  given: Given,
  { config }: Pick<Repository, "config">,
  env: NodeJS.ProcessEnv,
): Given {
  const [, host = "github.com", name] = REMOTE.exec(config.get("remote.origin.url") ?? "") ?? [];
  const repository = given.repository ?? name ?? env.GITHUB_REPOSITORY;
  if (!repository)
    throw new UserError(
      "The GitHub repository is not known: `origin` does not name one.",
      "Set `repository: OWNER/NAME` in the github connector.",
    );
  return {
    ...given,
    repository,
    api:
      given.api ?? env.GITHUB_API_URL ?? (host === "github.com" ? "https://api.github.com" : `https://${host}/api/v3`),
  };
}
