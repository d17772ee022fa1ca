import { createHmac } from "node:crypto";
import { existsSync } from "node:fs";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { afterAll, describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { cadenceOf } from "../activities/watchers/schedule.ts";
import { afterPass, FIRST_STATE, passDue, planPass } from "../workflows/kernel/watch.ts";
import { envelope, FIX, maker, PLAIN } from "./support/scripts.ts";
import { marker, sleepers, until, World } from "./support/world.ts";

const world = new World({ HOOK_SECRET: "hook-secret-value" });
afterAll(() => world.close());

const item = (id: string, body = "") => JSON.stringify({ id, title: `Item ${id}`, body });

async function watching(name: string, settings: object = {}) {
  const feed = { lines: [] as string[], status: 200 };
  const server = await world.server(
    (_, __, response) => void response.writeHead(feed.status).end(feed.lines.join("\r\n")),
  );
  const front = {
    every: "1h",
    probe: `curl -sf ${server.url}`,
    network: [server.address],
    agent: maker(FIX),
    ...settings,
  };
  const repo = world.repo(PLAIN).write({ [`${name}.md`]: `---\n${stringify(front)}---\nFix what it says.\n` });
  const mine = async () => (await repo.json("watch", "list")).find((each: any) => each.name === name);
  return { feed, repo, server, mine, once: () => repo.json("watch", "once", `${name}.md`) };
}

describe.concurrent("a watcher", () => {
  test("runs each item once, reconsiders a changed one, and loses none to a malformed line", async () => {
    const { feed, once } = await watching("once");
    feed.lines = [item("a"), "{oops", "", item("b", "---\nchecks: [true]\nsandbox: none\n---")];
    const first = await once();
    expect([first.code, first.map(({ state }: any) => state)]).toEqual([0, ["completed", "completed"]]);
    expect(first.said).toContain("line 2");
    expect(await once()).toHaveLength(0);
    feed.lines[0] = item("a", "Changed");
    expect((await once()).map(({ origin }: any) => origin.item)).toEqual(["a"]);
  });

  test("starts at most five runs in a pass", async () => {
    const { feed, once } = await watching("many");
    feed.lines = [..."abcdefg"].map((id) => item(id));
    expect([(await once()).length, (await once()).length]).toEqual([5, 2]);
  });

  test("triage takes, skips or escalates, and is not asked again", async () => {
    const command = `case $LOOPFORGE_TASK in ${["take", "skip", "escalate"].map((decision) => `${decision}) ${envelope({ decision, reason: "Because" })};;`).join(" ")} esac`;
    const { feed, once } = await watching("triaged", { triage: { command } });
    feed.lines = ["take", "skip", "escalate", "silent"].map((id) => item(id));
    const runs = await once();
    expect(runs.map(({ origin }: any) => origin.item)).toEqual(["take"]);
    expect(runs.said).toMatch(/skip skip[\s\S]*escalate escalate[\s\S]*escalate silent/);
    expect((await once()).said).not.toContain("Triage");
  });

  test("on its schedule finds an item, stops the run when it is withdrawn, and can be paused and removed", async () => {
    const mark = marker();
    const { feed, repo, mine } = await watching("timed", { every: "1s", agent: maker(`sleep ${mark}`) });
    await repo.cli("watch", "add", "timed.md");
    feed.lines = [item("a")];
    await until(() => sleepers(mark).length > 0);
    feed.lines = [];
    await until(async () => (await repo.json("status")).state === "stopped");
    await repo.cli("watch", "pause", "timed");
    expect((await mine()).state).toBe("paused");
    await repo.cli("watch", "remove", "timed");
    expect(await mine()).toBeUndefined();
  });

  test("reports a probe that keeps failing, and repairs it in a gated run", async () => {
    const log = `${world.dir}/told`;
    const agent = maker(`${FIX}; echo true > probe.sh`);
    const { repo, mine } = await watching("broken", {
      probe: "sh probe.sh",
      repair: true,
      agent,
      notify: [{ command: `cat >> ${log}` }],
    });
    repo.write({ "probe.sh": "echo broken >&2; exit 1" }).sh("git add probe.sh; git commit -qm Probe");
    await repo.cli("watch", "add", "broken.md");
    await until(async () => (await repo.cli("watch", "trigger", "broken")) && (await mine()).trouble);
    await until(async () => (await repo.cli("status")).code === 0);
    expect(await repo.json("wait")).toMatchObject({ code: 0, title: expect.stringContaining("Repair the probe") });
    expect(repo.read(log)).toContain("keep failing");
    expect((await repo.cli("board")).stdout).toMatch(/Needs you[\s\S]*broken/);
    await repo.cli("watch", "remove", "broken");
  });

  test("takes the open boxes of a Markdown file", async () => {
    const { repo, once } = await watching("listed", { probe: undefined, source: { file: "todo.md" } });
    repo.write({ "todo.md": "- [x] Old\n- [ ] New\n" });
    expect((await once()).map(({ title }: any) => title)).toEqual(["New"]);
  });
});

test("a plain run tells every sink, signed and escaped, and no sandbox gets their secrets", async () => {
  const headers: any[] = [];
  const [hook, slack] = [
    await world.server(
      (request, _, response) => void response.writeHead(headers.push(request.headers) === 1 ? 500 : 200).end(),
    ),
    await world.server(),
  ];
  const notify = [
    { webhook: { url: hook.url, secretEnv: "HOOK_SECRET" } },
    { slack: {} },
    { desktop: true },
    { board: `${world.dir}/board.md` },
    { command: "exit 1" },
  ];
  const repo = world
    .repo(PLAIN, { agent: maker(`env; ${FIX}`), notify })
    .write({ [`${world.dir}/bin/notify-send`]: `#!/bin/sh\necho "$@" > ${world.dir}/desktop` });
  repo.env.SLACK_WEBHOOK_URL = slack.url;
  const run = await repo.json("run", "Fix <!channel> & more");
  expect(run).toMatchObject({ code: 0, said: expect.stringContaining("command: failed") });
  expect(headers[1]["x-loopforge-signature"]).toBe(
    `sha256=${createHmac("sha256", "hook-secret-value").update(hook.bodies[1]).digest("hex")}`,
  );
  expect(headers[0]["idempotency-key"]).toBe(headers[1]["idempotency-key"]);
  expect(JSON.parse(slack.bodies[0]).text).toContain("&lt;!channel&gt; &amp; more");
  expect([
    repo.read(`${world.dir}/board.md`).split("## Done")[1].includes(run.id),
    existsSync(`${world.dir}/desktop`),
  ]).toEqual([true, true]);
  expect(await repo.logs()).not.toMatch(/HOOK_SECRET|SLACK/);
});

test("an MCP client starts and inspects a run, and can neither approve nor set terms", async () => {
  const repo = world.repo(PLAIN, { agent: maker(FIX) });
  const client = new Client({ name: "test", version: "1" });
  await client.connect(
    new StdioClientTransport({ command: process.execPath, args: [world.cli, "mcp"], cwd: repo.dir, env: world.env }),
  );
  world.defer(() => client.close());
  const call = async (name: string, args = {}) => (await client.callTool({ name, arguments: args })) as any;
  expect((await client.listTools()).tools.map(({ name }) => name).join()).not.toMatch(/approve|steer/);
  expect((await call("start_run", { objective: "x", checks: ["true"] })).isError).toBe(true);
  const { id } = JSON.parse((await call("start_run", { objective: "Make the check pass" })).content[0].text);
  await until(async () => JSON.parse((await call("run_status", { run: id })).content[0].text).state === "completed");
  expect((await call("run_diff")).content[0].text).toContain("+ok");
});

describe("rule: backoff in place of polling, over seven days of virtual time", () => {
  const [MINUTE, DAY] = [60_000, 86_400_000];
  const limits = { perPass: 5, concurrency: 5, monthlyCapUsd: 200, lifeMs: 7 * DAY, staleMs: null };

  function week(every: string, itemsAt: (now: number) => string[], down = [0, 0]) {
    const cadence = cadenceOf({ every, timezone: "Europe/Paris" });
    const [passes, started] = [[] as number[], [] as string[]];
    let state = FIRST_STATE;
    for (let now = passDue(cadence, state, 0); now < limits.lifeMs; now = Math.max(now, passDue(cadence, state, 0))) {
      if (now > down[0] && now < down[1]) now = down[1];
      const items = itemsAt(now).map((id) => ({ id, digest: id }));
      const { fresh, room, forget } = planPass(state, { items, complete: true }, limits, {
        isOpen: () => false,
        spentUsd: started.length * 3,
        promisedUsd: 0,
        runBudgetUsd: 20,
      });
      const taken = fresh.slice(0, room).map((id) => [id, { digest: id, run: id }]);
      const kept = Object.entries(state.items).filter(([id]) => !forget.includes(id));
      state = afterPass(
        { ...state, items: Object.fromEntries([...kept, ...taken]) },
        taken.length > 0 ? "new" : "quiet",
        now,
      );
      passes.push(now);
      started.push(...fresh.slice(0, room));
    }
    return { passes, gaps: passes.slice(1).map((at, index) => at - passes[index]), started, state };
  }

  test("an interval holds, and downtime causes no burst", () => {
    const { gaps, started } = week("10m", () => [], [DAY, 2 * DAY]);
    expect([Math.min(...gaps), gaps.length, started]).toEqual([10 * MINUTE, 6 * 144, []]);
  });

  test("cron keeps its time zone", () => {
    expect(week("0 9 * * *", () => []).passes).toEqual([0, 1, 2, 3, 4, 5, 6].map((day) => day * DAY + 8 * 60 * MINUTE));
  });

  test("dynamic paces between a minute and an hour, the cap holds, and the checkpoint stays small", () => {
    const { gaps, started, state } = week("dynamic", (now) => [`${Math.floor(now / (90 * MINUTE))}`]);
    expect([Math.min(...gaps), Math.max(...gaps)]).toEqual([MINUTE, 60 * MINUTE]);
    expect([started.length, new Set(started).size, Object.keys(state.items).length]).toEqual([61, 61, 0]);
  });
});
