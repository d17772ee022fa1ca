import { execFileSync, spawn } from "node:child_process";
import { mkdirSync } from "node:fs";
import { afterEach, beforeEach, expect, test } from "vitest";
import { chaos } from "./support/chaos.ts";
import { FIX, maker, PLAIN } from "./support/scripts.ts";
import { marker, sleepers, until, World } from "./support/world.ts";

const KILLS = Number(process.env.CHAOS_KILLS ?? 20);
let world: World;
beforeEach(() => {
  world = new World();
});
afterEach(() => world.close());

test(`rule: the whole engine survives ${KILLS} kills of the CLI, the service, the server and the agent`, {
  timeout: 300_000 + KILLS * 10_000,
}, async () => {
  console.log(
    `Chaos: ${await chaos(world, KILLS)} runs through ${KILLS} kills, with none lost, no finished turn repeated, no orphan and no double landing.`,
  );
});

test.runIf(process.getuid?.() === 0)("a run waits out a full disk", async () => {
  const [holder, mark] = [marker(), marker()];
  const home = world.env.LOOPFORGE_HOME;
  mkdirSync(home);
  const namespace = spawn("/usr/bin/unshare", [
    "--mount",
    "sh",
    "-c",
    `mount -t tmpfs -o size=64m none ${home} && exec sleep ${holder}`,
  ]);
  world.defer(() => namespace.kill());
  await until(() => sleepers(holder).length > 0);
  const repo = world.repo(PLAIN, {
    agent: maker(`test -f src/seen || { touch src/seen; sleep ${mark}; }; echo no > src/value.txt`, FIX),
  });
  world.prefix = ["/usr/bin/nsenter", `--mount=/proc/${namespace.pid}/ns/mnt`, `--wd=${repo.dir}`];
  const inside = (script: string) => execFileSync(world.prefix[0], [world.prefix[1], "sh", "-c", script]);
  await repo.run("--detach");
  await until(() => sleepers(mark).length > 0);
  inside(`cat /dev/zero > ${home}/filler 2>/dev/null; true`);
  process.kill(sleepers(mark)[0]);
  inside(`sleep 15; rm ${home}/filler`);
  expect(await repo.json("wait")).toMatchObject({ code: 0, attempts: 2 });
  expect((await repo.cli("verify")).code).toBe(0);
});
