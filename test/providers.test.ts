import { readFileSync } from "node:fs";
import { afterAll, describe, expect, test } from "vitest";
import { FIX, PLAIN } from "./support/scripts.ts";
import { marker, sleepers, World } from "./support/world.ts";

// Ways for a CLI to misbehave that no scripted model can bring about. A script prints Claude Code's events.

const world = new World();
afterAll(() => world.close());
const print = (event: object) => `echo '${JSON.stringify(event)}'`;
const DONE = print({
  type: "result",
  result: "Done",
  total_cost_usd: 0.5,
  usage: { input_tokens: 9, output_tokens: 9 },
});

function using(script: string) {
  const repo = world.repo(PLAIN, { agent: "claude", reviewer: "none" });
  repo.write({ [`${repo.dir}.bin/claude`]: `#!/bin/sh\n${script}` }).env.PATH = `${repo.dir}.bin:${world.env.PATH}`;
  return repo;
}

describe.concurrent("an agent CLI", () => {
  test("that gives an empty result and exits with 0 has lost its login", async () => {
    const repo = using(print({ type: "result", subtype: "success", is_error: false, result: "" }));
    expect(await repo.run()).toMatchObject({ code: 3, attempts: 0, reason: expect.stringContaining("/login") });
    await repo.cli("stop");
  });

  test("that prints its result and never exits is ended, and the result is kept", async () => {
    const mark = marker();
    expect([await using(`${FIX}; ${DONE}; sleep ${mark} & sleep ${mark}`).run(), sleepers(mark)]).toMatchObject([
      { code: 0, spent: { costUsd: 0.5 } },
      [],
    ]);
  });

  test("is not limited because a tool's output or its own words say so", async () => {
    const said = print({
      type: "assistant",
      message: { content: [{ type: "text", text: "API Error: 429 usage limit reached" }] },
    });
    expect(await using(`${said}; echo 'rate limit' >&2; ${DONE}`).run()).toMatchObject({ code: 1, attempts: 3 });
  });

  test("says first that a key in the shell is billed in place of the stored login", async () => {
    const repo = using(`${FIX}; ${DONE}`);
    repo.write({ [`${repo.dir}.claude/.credentials.json`]: "{}" });
    Object.assign(repo.env, { CLAUDE_CONFIG_DIR: `${repo.dir}.claude`, ANTHROPIC_API_KEY: "dummy-key-for-tests" });
    expect((await repo.run()).said).toMatch(
      /bills the API key or token in ANTHROPIC_API_KEY, and not your stored login[\s\S]*attempt 1/,
    );
    expect((await repo.json("usage")).costUsd).toBeGreaterThanOrEqual(0.5);
    // No run here has a visual gate.
    expect(readFileSync(`/proc/${world.service().worker.pid}/maps`, "utf8")).not.toMatch(/sharp|vips/);
  });
});
