import { readFileSync, readlinkSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { expect } from "vitest";
import { stringify } from "yaml";
import { marker, sleepers, type World } from "./world.ts";

/** Keeps loops and graphs going on the real stack while things are killed, then checks that nothing was lost or doubled. */
export async function chaos(world: World, kills: number, alsoBetween: () => unknown = () => {}) {
  const [mark, starts] = [`0.4${marker().slice(4)}`, [] as { key: string; at: number }[]];
  const server = await world.server((_, key) => void starts.push({ key, at: Date.now() }));
  const daemon = marker();
  const agent = {
    command: `curl -s -d "$(cat name) $LOOPFORGE_TASK $LOOPFORGE_ATTEMPT" ${server.url}; setsid sleep ${daemon} >/dev/null 2>&1 & touch $LOOPFORGE_TASK-$LOOPFORGE_ATTEMPT; sleep ${mark}; true`,
  };
  const settings = { agent, network: [server.address], timeouts: { heartbeat: "3s" } };
  const tasks = ["a", "b", "c"].map((id) => ({
    id,
    objective: id,
    checks: `test -f ${id}-2`,
    needs: id === "c" ? ["a"] : [],
  }));
  const runs: { repo: ReturnType<World["repo"]>; id: string; name: string; commits: number; follower?: any }[] = [];
  const launch = async () => {
    const [name, graph] = [`run${runs.length}`, runs.length % 2 === 1];
    const repo = world.repo({ name, "plan.yaml": stringify({ tasks }) }, settings);
    const { id } = await repo.json(
      ...(graph ? ["graph", "-f", "plan.yaml"] : ["run", name, "--check", "test -f main-3"]),
      "--detach",
    );
    runs.push({ repo, id, name, commits: graph ? 3 : 1, follower: repo.start("wait", id).child });
  };
  const victims = [
    () => world.service().worker.pid,
    () => world.service().temporal.pid,
    () => sleepers(mark)[0],
    () => runs.findLast(({ follower }) => follower.exitCode === null && !follower.signalCode)?.follower.pid,
    () => Number(/\) \S+ (\d+)/.exec(readFileSync(`/proc/${world.service().worker.pid}/stat`, "utf8"))![1]),
  ];
  for (let done = 0, rounds = 0; done < kills; rounds++) {
    if (rounds % 3 === 0) await launch();
    await delay(Math.random() * 1_500);
    await alsoBetween();
    try {
      const pid = victims[Math.floor(Math.random() * victims.length)]();
      // An orphaned worker's parent is not ours, so every victim must be seen to belong to this world.
      if (pid && (sleepers(mark).includes(pid) || isOurs(world, pid))) done += Number(process.kill(pid, "SIGKILL"));
    } catch {
      // It had gone already.
    }
  }
  for (const { repo, id, name, commits } of runs) {
    const run = await repo.json("wait", id);
    expect(run.state, `${name}: ${run.reason}`).toBe("completed");
    expect([
      repo.branches(),
      repo.sh(`git rev-list --count main..${run.branch}`),
      (await repo.cli("verify", id)).code,
    ]).toEqual([[run.branch], `${commits}`, 0]);
    for (const { receipt } of await repo.events("turn-ended", id)) {
      expect(
        starts.filter(
          ({ key, at }) => key === `${name} ${receipt.binding.workspace} ${receipt.attempt}` && at > receipt.at,
        ),
      ).toEqual([]);
    }
  }
  expect([sleepers(mark), sleepers(daemon)]).toEqual([[], []]);
  return runs.length;
}

function isOurs(world: World, pid: number) {
  return readlinkSync(`/proc/${pid}/cwd`).startsWith(world.dir);
}
