import { existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { afterEach, beforeEach, describe, expect, test } from "vitest";
import { FIX, maker, PLAIN } from "./support/scripts.ts";
import { marker, type Repo, sleepers, until, World } from "./support/world.ts";

let world: World;
beforeEach(() => {
  world = new World();
});
afterEach(() => world.close());

const timeouts = { heartbeat: "3s" };
const keeper = () => {
  const lock = `${world.env.LOOPFORGE_HOME}/service/lock`;
  return JSON.parse(readFileSync(`${lock}/${Math.max(...readdirSync(lock).map(Number))}`, "utf8"));
};

/** A run whose second turn has made an edit and hangs. When that turn starts again, it finds the edit and finishes. */
async function hanging(settings = {}, hang = "sleep $MARK") {
  const [mark, server] = [marker(), await world.server()];
  const tell = `curl -s -d "turn $LOOPFORGE_ATTEMPT" ${server.url}`;
  const second = `${tell}; if [ -f src/half ]; then ${FIX}; else touch src/half; ${hang.replaceAll("$MARK", mark)}; fi`;
  const repo = world.repo(PLAIN, {
    agent: maker(`${tell}; echo no > src/value.txt`, second),
    network: [server.address],
    timeouts,
    ...settings,
  });
  const started = repo.start("run", "Make the check pass", "--json");
  await until(() => sleepers(mark).length > 0);
  return { repo, mark, started, turns: server.bodies };
}

async function finishes(repo: Repo, mark: string, turns: string[]) {
  const run = await repo.json("wait");
  expect(run).toMatchObject({ code: 0, attempts: 2 });
  expect([turns, sleepers(mark), repo.branches()]).toEqual([["turn 1", "turn 2", "turn 2"], [], [run.branch]]);
  expect((await repo.cli("verify")).code).toBe(0);
}

describe("recovery with no one present repeats no finished turn, and keeps an interrupted one's edits", () => {
  test.for(["auto", "none"])("the worker is killed, with sandbox: %s", async (sandbox) => {
    const { repo, mark, turns, started } = await hanging({ sandbox });
    process.kill(world.service().worker.pid, "SIGKILL");
    expect((await started.done).code).toBe(0);
    await finishes(repo, mark, turns);
  });

  test("a worker's shutdown is not a user's stop", async () => {
    const { repo, mark, turns } = await hanging();
    process.kill(world.service().worker.pid, "SIGTERM");
    await finishes(repo, mark, turns);
  });

  test.for(["kept", "lost"])("everything dies, and Temporal's database is %s", async (database) => {
    const { repo, mark, turns, started } = await hanging();
    const { worker, temporal } = world.service();
    for (const { pid } of [started.child, keeper(), worker, temporal]) process.kill(pid, "SIGKILL");
    if (database === "lost")
      for (const suffix of ["", "-wal", "-shm"])
        rmSync(`${world.env.LOOPFORGE_HOME}/service/temporal.db${suffix}`, { force: true });
    await until(async () => (await repo.json("status")).state === "completed");
    await finishes(repo, mark, turns);
  });

  test.for(["the server is killed", "the host sleeps"])(
    "the agent keeps running when %s, and the gap is not counted",
    async (event) => {
      const { repo, mark, turns } = await hanging({}, `sleep $MARK; ${FIX}`);
      const { worker, temporal } = world.service();
      const [agent] = sleepers(mark);
      if (event === "the server is killed") process.kill(temporal.pid, "SIGKILL");
      else {
        process.kill(worker.pid, "SIGSTOP");
        repo.sh("sleep 8");
        process.kill(worker.pid, "SIGCONT");
      }
      repo.sh("sleep 2");
      process.kill(agent);
      expect(await repo.json("wait")).toMatchObject({ code: 0, attempts: 2 });
      expect(turns).toEqual(["turn 1", "turn 2"]);
      expect((await repo.events("turn-ended"))[1].receipt.call.activeMs).toBeLessThan(8_000);
    },
  );
});

describe("rule: a state is published only after quiescence", () => {
  const stubborn = "trap '' TERM INT; setsid sleep $MARK & while :; do sleep $MARK; done";

  test.for(["auto", "none"])("Ctrl-C waits for an agent that ignores signals, with sandbox: %s", async (sandbox) => {
    const { repo, mark, turns, started } = await hanging({ sandbox }, stubborn);
    started.child.kill("SIGINT");
    const { code, stdout } = await started.done;
    expect([code, JSON.parse(stdout).state, sleepers(mark)]).toEqual([130, "paused", []]);
    expect((await repo.cli("wait")).code).toBe(130);
    await repo.cli("resume");
    await finishes(repo, mark, turns);
  });

  test("closing the terminal leaves the run going, and stop ends it for good", async () => {
    const { repo, mark, started } = await hanging();
    started.child.kill("SIGHUP");
    await started.done;
    expect((await repo.json("status")).state).toBe("running");
    expect([(await repo.json("stop")).state, sleepers(mark)]).toEqual(["stopped", []]);
    expect([(await repo.cli("wait")).code, (await repo.cli("resume")).code]).toEqual([1, 2]);
    expect((await repo.cli("diff")).stdout).toContain("src/half");
  });

  test("down pauses the runs and leaves no process", async () => {
    const { repo, mark, turns } = await hanging();
    const { worker, temporal } = world.service();
    await repo.cli("down");
    expect([
      (await repo.json("status")).state,
      existsSync(`/proc/${worker.pid}`),
      existsSync(`/proc/${temporal.pid}`),
    ]).toEqual(["paused", false, false]);
    await repo.cli("resume");
    await finishes(repo, mark, turns);
  });
});

describe("the broker", () => {
  const resource = (more = {}) => [
    {
      name: "db",
      probe: `test -f ${world.dir}/up`,
      acquire: `touch ${world.dir}/up`,
      release: `rm ${world.dir}/up`,
      ...more,
    },
  ];

  test("releases what it started, even after a crash, and only borrows what was running", async () => {
    const { repo, mark, turns } = await hanging({ resources: resource() });
    expect(existsSync(`${world.dir}/up`)).toBe(true);
    process.kill(world.service().worker.pid, "SIGKILL");
    await finishes(repo, mark, turns);
    expect(existsSync(`${world.dir}/up`)).toBe(false);
    await world
      .repo(PLAIN, { agent: maker(FIX), resources: resource() })
      .write({ [`${world.dir}/up`]: "" })
      .run();
    expect(existsSync(`${world.dir}/up`)).toBe(true);
  });

  test("rule: cancellation is only a request, so a failed release is cleanup-failed until it is put right", async () => {
    const repo = world.repo(PLAIN, {
      agent: maker(FIX),
      resources: resource({ release: `test -f ${world.dir}/may && rm ${world.dir}/up` }),
    });
    expect(await repo.run()).toMatchObject({ code: 1, state: "cleanup-failed", reason: expect.stringContaining("db") });
    await repo.write({ [`${world.dir}/may`]: "" }).cli("resume");
    expect((await repo.json("wait")).state).toBe("completed");
  });
});

test("rule: the host is kept awake only while something works", async () => {
  const [mark, log] = [marker(), `${world.dir}/awake`];
  const repo = world.repo(PLAIN, { agent: maker(`sleep ${mark}; touch src/x`), checks: "true" });
  repo.write({ [`${world.dir}/bin/systemd-inhibit`]: `#!/bin/sh\necho $$ > ${log}; exec cat` });
  await repo.run("--detach");
  const [agent] = await until(() => sleepers(mark).length > 0 && sleepers(mark));
  const held = () => existsSync(`/proc/${repo.read(log).trim()}`);
  expect(held()).toBe(true);
  process.kill(agent);
  expect([(await repo.json("wait")).state, held()]).toEqual(["waiting", false]);
});

test("service install writes a unit that starts the service", async () => {
  const repo = world.repo(PLAIN);
  await repo.cli("service", "install");
  expect(repo.read(`${world.env.HOME}/.config/systemd/user/loopforge.service`)).toMatch(
    /ExecStart=.*keeper\.js[\s\S]*LOOPFORGE_HOME=/,
  );
});
