import { join } from "node:path";
import { stringify } from "smol-toml";
import { urlsIn } from "../../sandbox/environment.ts";
import { type Adapter, commandHooks, type Environment, endingOfStatus, flag, type Json } from "../adapter.ts";
import { userSettings } from "../user-settings.ts";

const folderOf = (env: Environment): string => env.CODEX_HOME || join(env.HOME ?? "", ".codex");
const settingsOf = (env: Environment): Json => userSettings(join(folderOf(env), "config.toml"));
const providerOf = (settings: Json): Json =>
  settings.model_providers?.[settings.profiles?.[settings.profile]?.model_provider ?? settings.model_provider] ?? {};

/** Of the user's settings, those that say which model answers. */
const KEPT = /^(model.*|profiles?|.*base_url|service_tier|forced_login_method|preferred_auth_method|features)$/;

export const codex: Adapter = {
  install: "npm install -g @openai/codex",
  loginHelp: "Run `codex login`, or set CODEX_API_KEY.",
  variables: () => ["CODEX_HOME", "OPENAI_BASE_URL"],
  keys: (env) => [providerOf(settingsOf(env)).env_key ?? "CODEX_API_KEY", ...(hasLogin(env) ? [] : ["OPENAI_API_KEY"])],
  logins: (env) => ({ "auth.json": join(folderOf(env), "auth.json") }),
  hosts(env) {
    const settings = settingsOf(env);
    const urls = [
      env.OPENAI_BASE_URL,
      settings.openai_base_url,
      settings.chatgpt_base_url,
      providerOf(settings).base_url,
    ];
    return ["api.openai.com", "chatgpt.com", "auth.openai.com", ...urlsIn(urls.join(" ")).map(({ host }) => host)];
  },
  telemetry: /(openai|chatgpt|oaistatic|oaiusercontent)\.com$|statsig|sentry/,
  projectFile: null,
  attaches: true,
  provider: () => "openai",

  command({ agent, env, prompt, cold, confined, folder, hook, images, mcp }) {
    const user = settingsOf(env);
    const config = {
      ...Object.fromEntries(Object.entries(user).filter(([key]) => KEPT.test(key))),
      ...(agent.effort ? { model_reasoning_effort: agent.effort } : {}),
      ...(env.OPENAI_BASE_URL ? { openai_base_url: env.OPENAI_BASE_URL } : {}),
      approval_policy: "never",
      check_for_update_on_startup: false,
      project_doc_max_bytes: 0,
      analytics: { enabled: false },
      skills: { include_instructions: false },
      features: {
        ...user.features,
        plugins: false,
        apps: false,
        hooks: hook !== null,
        unbounded_connection_retries: false,
      },
      shell_environment_policy: { exclude: codex.keys(env) },
      mcp_servers: Object.fromEntries(
        mcp.map(({ name, command, args, env: env_vars }) => [name, { command, args, env_vars }]),
      ),
    };
    const access = confined ? "danger-full-access" : cold ? "read-only" : "workspace-write";
    const key = hasLogin(env) ? undefined : (env.CODEX_API_KEY ?? env.OPENAI_API_KEY);
    return {
      argv: [
        ...["codex", "exec", "--json", "--skip-git-repo-check", "--ephemeral", "-s", access],
        ...(cold ? ["--ignore-rules"] : []),
        ...(hook ? ["--dangerously-bypass-hook-trust"] : []),
        ...flag("-m", agent.model),
        ...images.flatMap(({ path }) => ["-i", path]),
        ...["--", "-"],
      ],
      env: { CODEX_HOME: folder, ...(key ? { CODEX_API_KEY: key } : {}) },
      files: {
        "config.toml": stringify(config),
        "hooks.json": JSON.stringify({ hooks: commandHooks(["PostToolUse"], hook) }),
      },
      stdin: prompt,
    };
  },

  read(event, transcript) {
    const { type, item = {}, usage = {} } = event;
    transcript.session ??= event.thread_id ?? null;
    if (item.command) transcript.activity = item.command;
    if (type === "item.completed") {
      if (item.type === "agent_message") transcript.activity = transcript.reply = item.text ?? "";
      if (item.status) transcript.lastToolFailed = item.status === "failed";
      const served = item.type === "error" && /model rerouted: \S+ -> (\S+)/.exec(item.message)?.[1];
      if (served) transcript.models.add(served);
    }
    if (type === "turn.completed") {
      [transcript.inputTokens, transcript.outputTokens] = [usage.input_tokens ?? 0, usage.output_tokens ?? 0];
      transcript.ending = "replied";
    }
    if (type !== "turn.failed") return;
    // Its error events have only words, and no status or time of their own.
    const message: string = event.error?.message ?? "";
    transcript.error = message;
    if (/usage limit|quota exceeded/i.test(message))
      [transcript.ending, transcript.resetAt] = ["limited", resetIn(message)];
    else if (
      /(log|sign) ?in again|token (could not be refreshed|is expired)|Missing environment variable/i.test(message)
    )
      transcript.ending = "login";
    else if (/high demand|at capacity|stream disconnected|error sending request|connection failed/i.test(message))
      transcript.ending = "outage";
    else transcript.ending = endingOfStatus(Number(/status:? (\d{3})/.exec(message)?.[1]));
  },

  toolUse: (input, transcript) => ({
    failed: transcript.lastToolFailed,
    edited: /\*\*\* (?:Update|Add) File: (.+)/.exec(input.tool_input?.command ?? "")?.[1] ?? null,
  }),
};

function hasLogin(env: Environment): boolean {
  return Object.keys(userSettings(join(folderOf(env), "auth.json"))).length > 0;
}

/** "try again at 6:47 PM", or with a date before the time. The minute that is named may not have ended yet. */
function resetIn(message: string): number | null {
  const [, day, time] = /try again at (?:(.+\d{4}) )?(\d+:\d\d [AP]M)/i.exec(message) ?? [];
  const at = Date.parse(`${day?.replace(/(?<=\d)(st|nd|rd|th)/, "") ?? new Date().toDateString()} ${time}`);
  return Number.isNaN(at) ? null : at + 60_000;
}
