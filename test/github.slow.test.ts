import { readFileSync } from "node:fs";
import { afterEach, beforeEach, expect, test } from "vitest";
import { gitHub } from "./support/github.ts";
import { FIX, finding, maker, PLAIN, reviewer } from "./support/scripts.ts";
import { marker, sleepers, until, World } from "./support/world.ts";

let world: World;
beforeEach(() => {
  world = new World();
});
afterEach(() => world.close());

const issue = (number: number, login: string, more = {}) => ({
  number,
  title: `Issue ${number}`,
  body: null,
  user: { login },
  ...more,
});

async function hosted(settings: object) {
  const [github, slack] = [await gitHub(world), await world.server()];
  const repo = world.repo(PLAIN, settings);
  repo.sh('git clone -q --bare . "$PWD.git"; git remote add origin "$PWD.git"');
  repo.env = { ...github.env, SLACK_WEBHOOK_URL: slack.url };
  return { github, slack, repo, pushed: () => repo.sh("git ls-remote --heads origin 'loopforge/*'") };
}

test("the auditor loop opens exactly one pull request, with the worker killed at each step", async () => {
  const [making, reviewing] = [marker(), marker()];
  const { github, slack, repo, pushed } = await hosted({ timeouts: { heartbeat: "3s" } });
  const scripted = {
    agent: maker(`env; sleep ${making}; ${FIX}`),
    reviewer: { command: `sleep ${reviewing}; ${reviewer(finding("CONFIRMED")).command}` },
  };
  const example = readFileSync("examples/auditor/auditor.md", "utf8").replace(
    /^(agent|reviewer): .*/gm,
    (_, role: "agent") => `${role}: ${JSON.stringify(scripted[role])}`,
  );
  const killWorker = () => process.kill(world.service().worker.pid, "SIGKILL");
  github.issues = [issue(1, "stranger"), issue(2, "writer", { pull_request: {} }), issue(3, "writer")];
  github.limits = ["primary", "secondary"];
  await repo.write({ "auditor.md": example }).cli("watch", "add", "auditor.md");
  killWorker();
  for (const mark of [making, reviewing]) {
    const first = await until(() => sleepers(mark)[0]);
    killWorker();
    process.kill(await until(() => sleepers(mark).find((pid) => pid !== first)));
  }
  expect(await repo.json("wait")).toMatchObject({ code: 3, attempts: 1, title: "Issue 3" });
  expect([github.pulls, pushed(), slack.bodies.length, github.comments[0].body]).toEqual([
    [],
    "",
    1,
    expect.stringContaining("waiting"),
  ]);
  killWorker();
  github.afterWrite = [killWorker];
  await repo.cli("approve");
  const run = await repo.json("wait");
  expect(pushed()).toContain(run.branch);
  expect(github.pulls).toMatchObject([{ title: "Issue 3", body: expect.stringMatching(/completed[\s\S]*Closes #3/) }]);
  expect(github.comments).toMatchObject([{ body: expect.stringContaining(github.pulls[0].html_url) }]);
  for (const _ of [1, 2]) await repo.cli("watch", "trigger");
  expect([(await repo.json("list")).length, github.unchanged > 0, github.flaws]).toEqual([1, true, []]);
  expect(await repo.logs()).not.toContain("GITHUB_TOKEN");
});

test("run --issue --pr writes once though its replies are lost, and a failed run publishes nothing", async () => {
  const { github, repo, pushed } = await hosted({ agent: maker(`grep -q 'Issue 7' && ${FIX}`) });
  github.issues = [issue(7, "writer"), issue(8, "writer")];
  expect((await repo.json("run", "--issue", "8", "--pr")).code).toBe(1);
  expect([github.pulls, pushed()]).toEqual([[], ""]);
  github.afterWrite = [() => {}, () => {}];
  expect((await repo.json("run", "--issue", "7", "--pr")).code).toBe(0);
  expect([github.pulls.length, github.comments.length, github.flaws]).toEqual([1, 2, []]);
});
