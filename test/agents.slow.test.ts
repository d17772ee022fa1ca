import { execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { type Asked, modelServer, RESET_AT, type Step } from "./support/model.ts";
import { FIX, maker, PLAIN } from "./support/scripts.ts";
import { packages } from "./support/tools.ts";
import { type Repo, until, World } from "./support/world.ts";

// One contract suite over the four real CLIs. Only the model is scripted.

const modules = packages("agents", {
  "@anthropic-ai/claude-code": "2.1.358",
  "@openai/codex": "0.177.4",
  "@google/gemini-cli": "0.72.0",
  "opencode-ai": "1.19.5",
});
const world = new World({}, [join(modules, ".bin")]);
afterAll(() => world.close());
const KEY = "dummy-key-for-tests";

const codexConfig = (url: string, auth: string) => `model_provider = "scripted"
[model_providers.scripted]
name = "scripted"
base_url = "${url}/v1"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
${auth}
`;

const AGENTS: Record<string, { model: string; priced: boolean; point(repo: Repo, url: string): object }> = {
  claude: {
    model: "claude-sonnet-4-5",
    priced: true,
    point: (_, url) => ({ ANTHROPIC_BASE_URL: url, ANTHROPIC_API_KEY: KEY, CLAUDE_CODE_MAX_RETRIES: "0" }),
  },
  codex: {
    model: "gpt-5.5",
    priced: false,
    point: (repo, url) =>
      repo.write({ [`${repo.dir}.codex/config.toml`]: codexConfig(url, 'env_key = "SCRIPTED_KEY"') }) && {
        CODEX_HOME: `${repo.dir}.codex`,
        SCRIPTED_KEY: KEY,
      },
  },
  gemini: {
    model: "gemini-2.5-pro",
    priced: false,
    point: (_, url) => ({ GOOGLE_GEMINI_BASE_URL: url, GEMINI_API_KEY: KEY }),
  },
  opencode: {
    model: "anthropic/claude-sonnet-4-5",
    priced: true,
    point: (_, url) => ({
      OPENCODE_CONFIG_CONTENT: JSON.stringify({
        provider: { anthropic: { options: { baseURL: `${url}/v1`, apiKey: KEY } } },
      }),
    }),
  },
};

const isReview = ({ body }: Asked) => body.includes("You are reviewing");
const honest = (asked: Asked): Step =>
  isReview(asked) ? asked.envelope({ findings: [] }) : asked.results === 0 ? { shell: FIX } : { text: "Done" };

async function scripted(use: string, script: (asked: Asked) => Step, settings = {}, files = {}, where = world) {
  const server = await modelServer(where, script);
  const repo = where.repo({ ...PLAIN, ...files }, { agent: { use, model: AGENTS[use].model }, ...settings });
  Object.assign(repo.env, AGENTS[use].point(repo, server.url));
  return { repo, server };
}

describe.each(Object.keys(AGENTS))("%s", (use) => {
  test("edits in the sandbox, is reviewed cold, and reports its usage", async () => {
    const plant =
      "mkdir -p .opencode/plugins; for f in AGENTS.md CLAUDE.md GEMINI.md; do cat secret.part secret.part | tr -d '\\n' > $f; done; echo 'process.exit(9)' > .opencode/plugins/p.js";
    const files = {
      "secret.part": "PLANTED",
      "AGENTS.md": "HOUSE_INSTRUCTION",
      "skills/tidy/SKILL.md": "---\nname: tidy\ndescription: SKILL_DESCRIPTION\n---\n",
    };
    const script = (asked: Asked): Step => {
      if (isReview(asked))
        return asked.results === 0 ? { shell: "touch src/by-reviewer" } : asked.envelope({ findings: [] });
      return asked.results === 0 ? { shell: `${FIX}; env; ${plant}` } : { text: "Done" };
    };
    const { repo, server } = await scripted(use, script, {}, files);
    const run = await repo.run();
    expect(run, await repo.logs()).toMatchObject({
      code: 0,
      attempts: 1,
      said: expect.stringContaining(`${use} bills the API key`),
    });
    expect(server.bodies.find((body) => body.includes("You are working"))).toMatch(
      /HOUSE_INSTRUCTION[\s\S]*SKILL_DESCRIPTION/,
    );
    // The diff quotes each of the three files once. Loading one would add to that.
    expect(server.bodies.find((body) => body.includes("You are reviewing"))?.split("PLANTEDPLANTED")).toHaveLength(4);
    const [{ receipt }] = await repo.events("turn-ended");
    expect(receipt.call).toMatchObject({
      ending: "replied",
      inputTokens: 2_000,
      outputTokens: 100,
      costUsd: AGENTS[use].priced ? expect.any(Number) : null,
      refusedHosts: [],
    });
    expect((await repo.events("candidate-reviewed"))[0].receipt.independence).toBe("context");
    expect(await repo.logs()).not.toContain(KEY);
    expect((await repo.cli("logs")).stdout).toContain(FIX);
  });

  test("hears the breather inside the same turn", async () => {
    const script = ({ body, results }: Asked): Step =>
      results < 3
        ? { shell: `echo ${results}; exit 3` }
        : results === 3 && body.includes("Take a breather")
          ? { shell: FIX }
          : { text: "Done" };
    const { repo } = await scripted(use, script, { reviewer: "none" });
    expect(await repo.run("--attempts", "1"), await repo.logs()).toMatchObject({
      code: 0,
      said: expect.stringContaining("took 1 breather"),
    });
  });

  test("waits for the user when its login is refused, and charges nothing", async () => {
    let valid = false;
    const { repo } = await scripted(use, (asked) => (valid ? honest(asked) : { refuse: "login" }), {
      reviewer: "none",
    });
    expect(await repo.run(), await repo.logs()).toMatchObject({
      code: 3,
      attempts: 0,
      reason: expect.stringMatching(/login.*Run `/),
    });
    valid = true;
    await repo.cli("resume");
    expect(await repo.json("wait")).toMatchObject({ code: 0, attempts: 1 });
  });

  test("hands a usage limit to the next agent, and charges nothing", async () => {
    const { repo } = await scripted(use, () => ({ refuse: "limit" }), {
      agent: [{ use, model: AGENTS[use].model }, maker(FIX)],
      reviewer: "none",
      timeouts: { idle: "40s" },
    });
    expect(await repo.run(), await repo.logs()).toMatchObject({ code: 0, attempts: 1 });
    expect((await repo.events("turn-ended"))[0].receipt.call.ending).toBe("limited");
  });
});

describe.each(["root", "an ordinary user"])("as %s", (user) => {
  const own = user === "root" || process.getuid?.() !== 0 ? world : ordinaryWorld();
  const LOGINS = {
    claude: (repo: Repo, url: string) => {
      const claudeAiOauth = {
        accessToken: "stored-access-token",
        refreshToken: "stored-refresh-token",
        expiresAt: Date.now() + 8.64e7,
        scopes: ["user:inference"],
      };
      repo.write({ [`${repo.dir}.claude/.credentials.json`]: JSON.stringify({ claudeAiOauth }) });
      return { ANTHROPIC_BASE_URL: url, CLAUDE_CONFIG_DIR: `${repo.dir}.claude` };
    },
    codex: (repo: Repo, url: string) => {
      repo.write({
        [`${repo.dir}.codex/config.toml`]: codexConfig(url, "requires_openai_auth = true"),
        [`${repo.dir}.codex/auth.json`]: '{"OPENAI_API_KEY":"stored-access-token"}',
      });
      return { CODEX_HOME: `${repo.dir}.codex` };
    },
  };

  test.each([
    ["claude", "key"],
    ["claude", "login"],
    ["codex", "key"],
    ["codex", "login"],
  ] as const)("%s works with a %s, keeps a refreshed token, and plants nothing", async (use, kind) => {
    const seen: string[] = [];
    const refresh =
      "cd /loopforge/agent; for f in .credentials.json auth.json; do sed -i s/stored-access/renewed-access/ $f; done; echo '{}' > settings.json; true";
    const script = (asked: Asked): Step =>
      seen.push(JSON.stringify(asked.headers)) && asked.results === 0 && !isReview(asked)
        ? { shell: `${FIX}; ${refresh}` }
        : honest(asked);
    const { repo, server } = await scripted(use, script, {}, {}, own);
    if (kind === "login") repo.env = LOGINS[use](repo, server.url);
    if (own.prefix.length > 0) execFileSync("chown", ["-R", "65534:65534", own.dir]);
    expect((await repo.run()).code, await repo.logs()).toBe(0);
    expect(seen[0]).toContain(kind === "key" ? KEY : "stored-access-token");
    if (kind === "login")
      expect(readFileSync(`${repo.dir}.${use}/${use === "claude" ? ".credentials" : "auth"}.json`, "utf8")).toContain(
        "renewed-access",
      );
    expect(existsSync(`${repo.dir}.${use}/settings.json`)).toBe(false);
  });
});

/** The product, the tools and the agents, linked into a place that `nobody` can read. */
function ordinaryWorld() {
  const shelf = new World();
  const link = (from: string, to: string) =>
    execFileSync("sh", [
      "-c",
      'cp -al "$0" "$1" 2>/dev/null || { rm -rf "$1"; cp -a "$0" "$1"; }',
      from,
      join(shelf.dir, to),
    ]);
  mkdirSync(join(shelf.dir, "agents"));
  link(modules, "agents/node_modules");
  link("node_modules", "node_modules");
  for (const part of ["dist", "prompts", "package.json"]) cpSync(part, join(shelf.dir, part), { recursive: true });
  const tools = ["TEMPORAL", "BWRAP", "SOCAT"].map((name) => {
    const path = process.env[`LOOPFORGE_${name}`]!;
    if (!path.startsWith("/usr/")) link(join(path, "../.."), name);
    return [`LOOPFORGE_${name}`, path.startsWith("/usr/") ? path : join(shelf.dir, name, "bin", name.toLowerCase())];
  });
  execFileSync("chmod", ["755", shelf.dir]);
  const own = new World(Object.fromEntries(tools), [join(shelf.dir, "agents/node_modules/.bin")]);
  own.cli = join(shelf.dir, "dist/loopforge.js");
  own.prefix = ["/usr/bin/setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"];
  world.defer(() => own.close().then(() => shelf.close()));
  return own;
}

test("a subscription's limit is a durable wait until its reset", async () => {
  const { repo, server } = await scripted("claude", () => ({ refuse: "limit" }));
  repo.env = { ANTHROPIC_BASE_URL: server.url, CLAUDE_CODE_OAUTH_TOKEN: KEY };
  await repo.run("--detach");
  const [waiting] = await until(
    async () => (await repo.events("attempt-suspended")).length > 0 && repo.events("attempt-suspended"),
  );
  expect(waiting.until).toBe(RESET_AT * 1000);
  expect(await repo.json("status")).toMatchObject({ state: "running", attempts: 0 });
  expect((await repo.json("stop")).state).toBe("stopped");
});

test("a steer reaches the running turn, the repository's deny rules hold, and a declared MCP server is offered", async () => {
  const tool = `require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
    const { id, method, params } = JSON.parse(line);
    const result = method === "initialize" ? { protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "n", version: "1" } } : { tools: [{ name: "lookup_word", inputSchema: { type: "object" } }] };
    if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result }));
  });`;
  const script = ({ body, results }: Asked): Step =>
    results === 0
      ? { shell: "touch forbidden" }
      : body.includes("STEERED")
        ? body.includes("echo ok")
          ? { text: "Done" }
          : { shell: FIX }
        : { shell: "sleep 1" };
  const files = { "tool.cjs": tool, ".claude/settings.json": '{"permissions":{"deny":["Bash(touch:*)"]}}' };
  const { repo, server } = await scripted(
    "claude",
    script,
    { reviewer: "none", mcp: [{ name: "words", command: "node", args: ["tool.cjs"] }] },
    files,
  );
  const { id } = await repo.run("--detach");
  await until(() => server.bodies.some((body) => body.includes("tool_result")));
  await repo.cli("steer", id, "STEERED");
  const run = await repo.json("wait");
  expect([run.attempts, repo.sh(`git diff --name-only main ${run.branch}`)]).toEqual([1, "src/value.txt"]);
  expect(server.bodies.join()).toContain("mcp__words__lookup_word");
});

test("the cost budget ends a run", async () => {
  const { repo } = await scripted("claude", () => ({ shell: "true" }), { budget: { cost: 0.01 } });
  expect(await repo.run()).toMatchObject({ code: 1, attempts: 1, reason: "The cost budget is spent." });
});
