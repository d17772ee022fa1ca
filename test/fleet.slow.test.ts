import { execFileSync, spawn } from "node:child_process";
import { afterEach, beforeEach, expect, test } from "vitest";
import { stringify } from "yaml";
import { freePorts } from "../workers/dev-server.ts";
import { cluster } from "./support/cluster.ts";
import { FIX, finding, maker, PLAIN, reviewer } from "./support/scripts.ts";
import { toolchain } from "./support/tools.ts";
import { marker, Repo, sleepers, until, World } from "./support/world.ts";

let world: World;
beforeEach(() => {
  world = new World();
});
afterEach(() => world.close());

test("a run queues for a worker that offers its label, and every command works from a machine with none", async () => {
  const { client, machine, worker } = await cluster(world);
  const holdout = { from: client.repo({ "run.sh": "sh check.sh" }).dir, into: "held", run: "sh held/run.sh" };
  const repo = client.repo(PLAIN, {
    agent: maker("echo no > src/value.txt", FIX),
    reviewer: reviewer(finding("CONFIRMED")),
    labels: ["big"],
    holdout,
  });
  const { id } = await repo.run("--detach");
  expect((await repo.json("status")).reason).toContain("queued");
  const [metrics] = await freePorts();
  const [, big] = await Promise.all([worker(), worker(["--label", "big", "--metrics", `127.0.0.1:${metrics}`])]);
  expect(await repo.json("wait")).toMatchObject({ code: 3, attempts: 2 });
  expect((await repo.events("turn-ended")).map(({ receipt }: any) => receipt.binding.host)).toEqual([big.id, big.id]);
  expect(await (await fetch(`http://127.0.0.1:${metrics}/metrics`)).text()).toContain("temporal_");

  const elsewhere = machine();
  const clone = new Repo(
    elsewhere,
    repo.sh(
      `git clone -q . ${elsewhere.dir}/clone; git -C ${elsewhere.dir}/clone config user.name T; git -C ${elsewhere.dir}/clone config user.email t@example.org; echo ${elsewhere.dir}/clone`,
    ),
  );
  expect((await clone.json("list")).map((run: any) => run.id)).toEqual([id]);
  expect((await clone.cli("approve", id)).code).toBe(0);
  const { branch } = await clone.json("wait", id);
  for (const args of [["logs"], ["diff"], ["history"], ["report"], ["verify", "--rerun"], ["merge"]])
    expect(await clone.cli(...args, id)).toMatchObject({ code: 0 });
  await repo.cli("status");
  expect([repo.sh(`git show ${branch}:src/value.txt`), clone.read("src/value.txt")]).toEqual(["ok", "ok\n"]);
});

test("a task moves when its host is lost, with its notes, and the report names that host", async () => {
  const { client, worker } = await cluster(world);
  const [mark, server] = [marker(), await world.server(() => server.bodies.length)];
  const second = `[ $(curl -s ${server.url}) = 1 ] && sleep ${mark}; grep -q KEPT "$LOOPFORGE_SCRATCHPAD" && test -f src/first && ${FIX}`;
  const repo = client.repo(PLAIN, {
    agent: maker('touch src/first; echo KEPT > "$LOOPFORGE_SCRATCHPAD"', second),
    network: [server.address],
  });
  const first = await worker();
  await repo.run("--detach");
  await until(() => sleepers(mark).length > 0);
  await worker();
  first.child.kill("SIGKILL");
  expect(await repo.json("wait")).toMatchObject({ code: 0, attempts: 2, lostHosts: [first.id] });
  expect((await repo.cli("report", "--markdown")).stdout).toContain("cleanup is unproven");
});

test("a draining worker finishes the turn in hand, a graph spreads over hosts, and a worker with another key runs nothing", async () => {
  const { client, machine, worker } = await cluster(world);
  const mark = marker();
  const [one, two] = await Promise.all([worker(["--slots", "1"]), worker(["--slots", "1"])]);
  const tasks = ["a", "b"].map((id) => ({ id, objective: id, checks: `test -f ${id}` }));
  const repo = client.repo({
    "plan.yaml": stringify({ agent: { command: `sleep ${mark}; touch $LOOPFORGE_TASK` }, tasks }),
  });
  await repo.json("graph", "-f", "plan.yaml", "--detach");
  await until(() => sleepers(mark).length === 2);
  one.child.kill("SIGTERM");
  await until(() => one.output.stdout.includes("Draining"));
  for (const pid of sleepers(mark)) process.kill(pid);
  expect(await repo.json("wait")).toMatchObject({ code: 0, attempts: 2 });
  expect([
    (await one.done).code,
    new Set((await repo.events("turn-ended")).map(({ receipt }: any) => receipt.binding.host)),
  ]).toEqual([0, new Set([one.id, two.id])]);

  const stranger = machine().repo(PLAIN, { agent: maker(FIX) });
  stranger.env.LOOPFORGE_KEY = "";
  expect(await stranger.cli("run", "x")).toMatchObject({ code: 2, stderr: expect.stringContaining("LOOPFORGE_KEY") });
});

test.runIf(process.getuid?.() === 0)(
  "three workers in their own network namespaces finish 30 runs, while one is killed and one is cut off",
  async () => {
    const namespace = async () => {
      const mark = marker();
      const holder = spawn("/usr/bin/unshare", ["--net", "sleep", mark]);
      world.defer(() => holder.kill());
      await until(() => sleepers(mark).length > 0);
      const prefix = ["/usr/bin/nsenter", `--net=/proc/${holder.pid}/ns/net`];
      const ip = (args: string) => execFileSync(prefix[0], [prefix[1], "ip", ...args.split(" ")]);
      ip("link set lo up");
      return { pid: holder.pid, prefix, ip };
    };
    const centre = await namespace();
    for (const args of ["link add hub type bridge", "addr add 10.77.0.1/24 dev hub", "link set hub up"])
      centre.ip(args);
    const { client, machine, worker } = await cluster(world, { ip: "10.77.0.1", prefix: centre.prefix });
    const workers = [];
    for (const n of [2, 3, 4]) {
      const { pid, prefix, ip } = await namespace();
      for (const args of [`link add port${n} type veth peer name eth0 netns ${pid}`, `link set port${n} master hub up`])
        centre.ip(args);
      for (const args of [`addr add 10.77.0.${n}/24 dev eth0`, "link set eth0 up"]) ip(args);
      workers.push(await worker(["--slots", "2"], machine(prefix)));
    }
    const repo = client.repo(PLAIN, { agent: maker(`sleep 3; ${FIX}`) });
    const ids = [];
    for (let n = 0; n < 30; n++) {
      ids.push((await repo.json("run", `Run ${n}`, "--detach")).id);
      if (n === 8) workers[0].child.kill("SIGKILL");
      if (n === 14) centre.ip("link set port3 down");
    }
    repo.sh("sleep 20");
    centre.ip("link set port3 up");
    for (const id of ids) {
      const run = await repo.json("wait", id);
      expect(run).toMatchObject({ code: 0, attempts: 1 });
      expect([repo.sh(`git rev-list --count main..${run.branch}`), (await repo.cli("verify", id)).code]).toEqual([
        "1",
        0,
      ]);
    }
  },
);

test("docker-compose.yml is valid, and publishes ports only on loopback", () => {
  const env = { ...world.env, LOOPFORGE_KEY: "/dev/null" };
  const { services } = JSON.parse(
    execFileSync(`${toolchain("docker-compose")}/docker-compose`, ["config", "--format", "json"], {
      env,
      encoding: "utf8",
    }),
  );
  expect(Object.keys(services)).toEqual(expect.arrayContaining(["postgres", "temporal", "ui", "hub", "worker"]));
  expect(
    new Set(Object.values(services).flatMap(({ ports = [] }: any) => ports.map((port: any) => port.host_ip))),
  ).toEqual(new Set(["127.0.0.1"]));
});
