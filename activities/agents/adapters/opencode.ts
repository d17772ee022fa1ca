import { join } from "node:path";
import { urlsIn } from "../../sandbox/environment.ts";
import { type Adapter, described, type Environment, endingOfStatus, flag, type Json } from "../adapter.ts";
import { userSettings } from "../user-settings.ts";

const HOSTS = [
  "api.anthropic.com",
  "api.openai.com",
  "generativelanguage.googleapis.com",
  "openrouter.ai",
  "opencode.ai",
  "chatgpt.com",
  "auth.openai.com",
];
const SWITCHED_OFF = ["AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "PROJECT_CONFIG", "CLAUDE_CODE", "EXTERNAL_SKILLS"];

/** Hands each tool's result to the hook, and adds the answer to what the model reads. */
const plugin = (hook: string): string => `import { execFile } from "node:child_process";
export const LoopForge = async () => ({
  "tool.execute.after": (input, output) => new Promise((done) => {
    const child = execFile("/bin/sh", ["-c", ${JSON.stringify(hook)}], (error, answer) => {
      if (!error && answer) output.output += "\\n\\n" + JSON.parse(answer).hookSpecificOutput.additionalContext;
      done();
    });
    child.stdin.on("error", () => {}).end(JSON.stringify({ tool: input.tool, file: input.args?.filePath, exit: output.metadata?.exit }));
  }),
});
`;

function settingsOf(env: Environment): Json {
  const folder = join(env.XDG_CONFIG_HOME || join(env.HOME ?? "", ".config"), "opencode");
  const files = ["opencode.json", "opencode.jsonc"].map((name) => userSettings(join(folder, name)));
  return Object.assign({}, ...files, JSON.parse(env.OPENCODE_CONFIG_CONTENT || "{}"));
}

export const opencode: Adapter = {
  install: "npm install -g opencode-ai",
  loginHelp: "Run `opencode auth login`, or set your provider's API key.",
  variables: () => ["XDG_CONFIG_HOME", "XDG_DATA_HOME"],
  keys: () => [
    "ANTHROPIC_API_KEY",
    "OPENAI_API_KEY",
    "GEMINI_API_KEY",
    "OPENROUTER_API_KEY",
    "OPENCODE_API_KEY",
    "OPENCODE_CONFIG_CONTENT",
  ],
  logins: (env) => ({
    "data/opencode/auth.json": join(
      env.XDG_DATA_HOME || join(env.HOME ?? "", ".local", "share"),
      "opencode",
      "auth.json",
    ),
  }),
  handedSettings: (env) => settingsOf(env).provider,
  hosts: (env) => [...HOSTS, ...urlsIn(JSON.stringify(settingsOf(env).provider ?? {})).map(({ host }) => host)],
  telemetry: /models\.dev$|opencode\.ai$|registry\.npmjs\.org$|github/,
  projectFile: "opencode.json",
  attaches: true,
  provider: (agent, env) => (agent.model ?? settingsOf(env).model ?? "").split("/")[0] || "unknown",

  command({ agent, env, prompt, cold, folder, hook, images, mcp, project }) {
    const { provider, model, enabled_providers } = settingsOf(env);
    const denied = (rules: Json): Json =>
      Object.fromEntries(
        Object.entries(rules ?? {}).flatMap(([key, rule]) =>
          rule === "deny" ? [[key, rule]] : typeof rule === "object" ? [[key, denied(rule)]] : [],
        ),
      );
    const config = {
      ...{ provider, enabled_providers, model: agent.model ?? model, share: "disabled", snapshot: false },
      permission: cold
        ? { "*": "deny", read: "allow", grep: "allow", glob: "allow", external_directory: "allow" }
        : denied(project?.permission),
      plugin: hook ? [`file://${folder}/loopforge.js`] : [],
      mcp: Object.fromEntries(
        mcp.map(({ name, command, args }) => [name, { type: "local", command: [command, ...args] }]),
      ),
    };
    return {
      argv: [
        ...[
          "opencode",
          "run",
          "--format",
          "json",
          "--title",
          "LoopForge",
          cold ? "--pure" : "--auto",
          "--print-logs",
          "--log-level",
          "ERROR",
        ],
        ...flag("--variant", agent.effort),
        ...images.flatMap(({ path }) => ["-f", path]),
      ],
      env: {
        ...Object.fromEntries(SWITCHED_OFF.map((name) => [`OPENCODE_DISABLE_${name}`, "1"])),
        OPENCODE_CONFIG_CONTENT: JSON.stringify(config),
        XDG_DATA_HOME: `${folder}/data`,
        XDG_CONFIG_HOME: `${folder}/config`,
      },
      files: { "loopforge.js": hook ? plugin(hook) : "" },
      stdin: prompt,
    };
  },

  read({ type, part = {}, sessionID, error }, transcript) {
    transcript.session ??= sessionID ?? null;
    if (type === "tool_use") transcript.activity = described(part.tool, part.state?.input);
    if (type === "text") transcript.activity = transcript.reply = part.text ?? "";
    if (type === "step_finish") {
      const { input = 0, output = 0, reasoning = 0, cache = {} } = part.tokens ?? {};
      transcript.inputTokens += input + (cache.read ?? 0) + (cache.write ?? 0);
      transcript.outputTokens += output + reasoning;
      // It gives 0 for a model whose price it does not know.
      if (part.cost > 0) transcript.costUsd = (transcript.costUsd ?? 0) + part.cost;
      if (part.reason === "stop") transcript.ending = "replied";
    }
    if (type !== "error") return;
    transcript.error = error?.data?.message ?? error?.name ?? null;
    transcript.ending = error?.name === "ProviderAuthError" ? "login" : endingOfStatus(error?.data?.statusCode);
  },

  // At a usage limit it sleeps until the reset with no event, and only its log says why.
  readError(line, transcript) {
    const said = /^timestamp=\S+ level=ERROR .*message="stream error" .*small=false .*AI_APICallError: ([^"]*)/.exec(
      line,
    )?.[1];
    if (said && /limit|quota|credit/i.test(said) && !/context|token limit/i.test(said))
      [transcript.ending, transcript.error] = ["limited", said];
  },

  toolUse: ({ tool, file, exit }) => ({
    failed: Boolean(exit),
    edited: /edit|write/.test(tool) ? (file ?? null) : null,
  }),
};
