import { join } from "node:path";
import { urlsIn } from "../../sandbox/environment.ts";
import {
  type Adapter,
  commandHooks,
  described,
  type Environment,
  endingOfStatus,
  flag,
  type Json,
} from "../adapter.ts";
import { userSettings } from "../user-settings.ts";

const KEYS = ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"];

const folderOf = (env: Environment): string => env.CLAUDE_CONFIG_DIR || join(env.HOME ?? "", ".claude");
const settingsOf = (env: Environment): Json => userSettings(join(folderOf(env), "settings.json"));

export const claude: Adapter = {
  install: "npm install -g @anthropic-ai/claude-code",
  loginHelp: "Run `claude` and log in with /login, or set ANTHROPIC_API_KEY.",
  variables: () => ["CLAUDE_CONFIG_DIR", "ANTHROPIC_BASE_URL", "ANTHROPIC_MODEL", "CLAUDE_CODE_MAX_RETRIES"],
  keys: () => KEYS,
  logins: (env) => ({ ".credentials.json": join(folderOf(env), ".credentials.json") }),
  handedSettings: (env) => settingsOf(env).env,
  hosts: (env) => [
    ...["api.anthropic.com", "platform.claude.com", "console.anthropic.com", "claude.ai"],
    ...urlsIn(`${env.ANTHROPIC_BASE_URL} ${settingsOf(env).env?.ANTHROPIC_BASE_URL}`).map(({ host }) => host),
  ],
  telemetry: /statsig|sentry|datadog|anthropic\.com$|claude\.(ai|com)$/,
  projectFile: ".claude/settings.json",
  attaches: true,
  provider: () => "anthropic",

  command({ agent, env, prompt, cold, confined, folder, hook, images, mcp, project, costLeftUsd }) {
    const user = settingsOf(env);
    const settings = {
      env: user.env,
      model: user.model,
      apiKeyHelper: user.apiKeyHelper,
      permissions: { deny: [...(user.permissions?.deny ?? []), ...(project?.permissions?.deny ?? [])] },
      hooks: commandHooks(["PostToolUse", "PostToolUseFailure"], hook),
    };
    const allowed = ["Bash", ...mcp.map(({ name }) => `mcp__${name}`)].join(",");
    const editing = confined
      ? ["--dangerously-skip-permissions"]
      : ["--permission-mode", "acceptEdits", "--allowedTools", allowed];
    const reading = [
      "--safe-mode",
      "--tools",
      "Read,Grep,Glob",
      "--allowedTools",
      "Read,Grep,Glob",
      "--permission-mode",
      "dontAsk",
    ];
    const pictures = images.map((image) => ({
      type: "image",
      source: { type: "base64", media_type: "image/png", data: image.base64() },
    }));
    const message = { type: "user", message: { role: "user", content: [...pictures, { type: "text", text: prompt }] } };
    return {
      argv: [
        ...["claude", "-p", "--output-format", "stream-json", "--verbose", "--no-session-persistence"],
        ...["--setting-sources", "", "--settings", `${folder}/loopforge.json`, "--strict-mcp-config"],
        ...flag("--mcp-config", mcp.length > 0 ? `${folder}/mcp.json` : null),
        ...(cold ? reading : editing),
        ...["--max-budget-usd", Math.max(costLeftUsd, 0.0001).toFixed(4)],
        ...flag("--model", agent.model),
        ...flag("--effort", agent.effort),
        ...flag("--input-format", images.length > 0 ? "stream-json" : null),
      ],
      // LoopForge does the waiting, where it is durable and costs no active time.
      env: {
        CLAUDE_CONFIG_DIR: folder,
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
        DISABLE_AUTOUPDATER: "1",
        CLAUDE_CODE_MAX_RETRIES: env.CLAUDE_CODE_MAX_RETRIES ?? "3",
      },
      files: {
        "loopforge.json": JSON.stringify(settings),
        "mcp.json": JSON.stringify({
          mcpServers: Object.fromEntries(mcp.map(({ name, command, args }) => [name, { command, args }])),
        }),
      },
      stdin: images.length > 0 ? `${JSON.stringify(message)}\n` : prompt,
    };
  },

  read(event, transcript) {
    transcript.session ??= event.session_id ?? null;
    if (event.type === "rate_limit_event" && event.rate_limit_info?.status === "rejected") {
      transcript.resetAt = event.rate_limit_info.resetsAt * 1000 || null;
    }
    if (event.type === "assistant") {
      const { model, content = [] } = event.message ?? {};
      if (model && model !== "<synthetic>") transcript.models.add(model);
      if (event.error) transcript.error = event.error;
      for (const part of content)
        transcript.activity = part.type === "tool_use" ? described(part.name, part.input) : (part.text ?? "thinking");
    }
    if (event.type !== "result") return;
    const {
      input_tokens = 0,
      cache_read_input_tokens = 0,
      cache_creation_input_tokens = 0,
      output_tokens = 0,
    } = event.usage ?? {};
    transcript.inputTokens = input_tokens + cache_read_input_tokens + cache_creation_input_tokens;
    transcript.outputTokens = output_tokens;
    transcript.costUsd = event.total_cost_usd ?? null;
    transcript.reply = event.is_error ? "" : (event.result ?? "");
    const byKind = { authentication_failed: "login", billing_error: "limited", rate_limit: "limited" } as const;
    const unreachable =
      event.terminal_reason === "api_error" &&
      !event.api_error_status &&
      /connect|timed out|network/i.test(event.result ?? "");
    const failure =
      byKind[transcript.error as keyof typeof byKind] ??
      (unreachable ? "outage" : endingOfStatus(event.api_error_status));
    transcript.ending = event.is_error ? failure : "replied";
    transcript.error = event.is_error ? (event.result ?? event.subtype) : null;
    // With an expired login it can report an empty success, for which no model was called.
    if (
      !event.is_error &&
      !transcript.reply &&
      transcript.inputTokens + output_tokens === 0 &&
      transcript.models.size === 0
    )
      transcript.ending = "login";
  },

  toolUse: (input) => ({
    failed: input.hook_event_name === "PostToolUseFailure",
    edited: /Edit|Write/.test(input.tool_name) ? (input.tool_input?.file_path ?? null) : null,
  }),
};
