import { join } from "node:path";
import { urlsIn } from "../../sandbox/environment.ts";
import { type Adapter, commandHooks, described, type Environment, endingOfStatus, flag } from "../adapter.ts";
import { userSettings } from "../user-settings.ts";

const folderOf = (env: Environment): string => join(env.GEMINI_CLI_HOME || (env.HOME ?? ""), ".gemini");

/** Its plan mode lets the model leave plan mode. This policy holds. */
const READ_ONLY = `[[rule]]
toolName = "*"
decision = "deny"
priority = 900

[[rule]]
toolName = ["read_file", "list_directory", "grep_search", "glob"]
decision = "allow"
priority = 950
`;
const THINKING_TOKENS: Record<string, number> = { low: 1_024, medium: 8_192, high: 24_576 };

export const gemini: Adapter = {
  install: "npm install -g @google/gemini-cli",
  loginHelp: "Run `gemini` and log in, or set GEMINI_API_KEY.",
  variables: () => [
    "GEMINI_CLI_HOME",
    "GOOGLE_GEMINI_BASE_URL",
    "GEMINI_MODEL",
    "GOOGLE_CLOUD_PROJECT",
    "GOOGLE_CLOUD_LOCATION",
  ],
  keys: () => ["GEMINI_API_KEY", "GOOGLE_API_KEY"],
  logins: (env) => ({ ".gemini/oauth_creds.json": join(folderOf(env), "oauth_creds.json") }),
  hosts: (env) => [
    ...["generativelanguage", "cloudcode-pa", "oauth2", "aiplatform"].map((name) => `${name}.googleapis.com`),
    ...urlsIn(env.GOOGLE_GEMINI_BASE_URL ?? "").map(({ host }) => host),
  ],
  telemetry: /(play|www)\.googleapis\.com$/,
  projectFile: ".gemini/settings.json",
  attaches: false,
  provider: () => "google",

  command({ agent, env, prompt, cold, folder, hook, images, mcp, project }) {
    const user = userSettings(join(folderOf(env), "settings.json"));
    const thinkingConfig = { thinkingBudget: THINKING_TOKENS[agent.effort ?? ""] ?? -1 };
    const effort = {
      match: agent.model ? { model: agent.model } : {},
      modelConfig: { generateContentConfig: { thinkingConfig } },
    };
    const settings = {
      model: user.model,
      security: {
        auth: user.security?.auth ?? { selectedType: env.GEMINI_API_KEY ? "gemini-api-key" : "oauth-personal" },
      },
      privacy: { usageStatisticsEnabled: false },
      general: { enableAutoUpdate: false, enableAutoUpdateNotification: false, maxAttempts: 2 },
      skills: { enabled: false },
      context: { includeDirectories: [folder.replace(/[^/]+$/, "")] },
      tools: { exclude: project?.tools?.exclude ?? [] },
      modelConfigs: agent.effort ? { customOverrides: [effort] } : undefined,
      hooks: commandHooks(["AfterTool"], hook),
      mcpServers: Object.fromEntries(
        mcp.map(({ name, command, args, env: names }) => [
          name,
          { command, args, trust: true, env: Object.fromEntries(names.map((each) => [each, `$${each}`])) },
        ]),
      ),
    };
    const open =
      images.length > 0
        ? `\n\nFirst open each of these with read_file:\n${images.map(({ path }) => path).join("\n")}`
        : "";
    return {
      argv: [
        ...["gemini", "-o", "stream-json", "--skip-trust"],
        ...(cold ? ["--policy", `${folder}/read-only.toml`] : ["--approval-mode", "yolo"]),
        ...flag("-m", agent.model),
      ],
      env: {
        GEMINI_CLI_HOME: folder,
        GEMINI_CLI_NO_RELAUNCH: "1",
        NO_BROWSER: "1",
        ...(mcp.length > 0 ? { GEMINI_CLI_TRUST_WORKSPACE: "true" } : {}),
      },
      files: { ".gemini/settings.json": JSON.stringify(settings), "read-only.toml": READ_ONLY },
      stdin: `${prompt}${open}`,
    };
  },

  read(event, transcript) {
    transcript.session ??= event.session_id ?? null;
    if (event.type === "tool_use") {
      [transcript.reply, transcript.activity] = ["", described(event.tool_name, event.parameters)];
      if (event.tool_name === "read_file")
        transcript.opened.push(`pending ${event.tool_id} ${event.parameters?.file_path}`);
    }
    if (event.type === "tool_result" && event.status === "success") {
      transcript.opened = transcript.opened.map((entry) => entry.replace(`pending ${event.tool_id} `, ""));
    }
    if (event.type === "message" && event.role === "assistant") transcript.activity = transcript.reply += event.content;
    if (event.type !== "result") return;
    const { input_tokens = 0, output_tokens = 0, models = {} } = event.stats ?? {};
    [transcript.inputTokens, transcript.outputTokens] = [input_tokens, output_tokens];
    for (const model of Object.keys(models)) transcript.models.add(model);
    const message: string = event.error?.message ?? "";
    transcript.error = message || null;
    if (event.status === "success") transcript.ending = "replied";
    else if (/quota|RESOURCE_EXHAUSTED/i.test(message)) transcript.ending = "limited";
    else if (/API key not valid/.test(message)) transcript.ending = "login";
    else transcript.ending ??= /fetch failed/.test(message) ? "outage" : "failed";
  },

  // Its last event has only the provider's words. The HTTP status is in the error that it prints just before.
  readError(line, transcript) {
    if (line.startsWith("Error when talking to Gemini API")) transcript.error ??= line;
    const status = transcript.error && /^ {2}status: (\d{3})/.exec(line)?.[1];
    if (status && (transcript.ending ?? "failed") === "failed") transcript.ending = endingOfStatus(Number(status));
  },

  toolUse: ({ tool_name, tool_input, tool_response }) => ({
    failed: Boolean(tool_response?.error) || /Exit Code: [1-9]/.test(JSON.stringify(tool_response?.llmContent ?? "")),
    edited: /write_file|replace/.test(tool_name) ? (tool_input?.file_path ?? null) : null,
  }),
};
