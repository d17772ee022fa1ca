import { execFileSync, spawn } from "node:child_process";
import { devServerArguments, freePorts } from "../../workers/dev-server.ts";
import { Repo, until, World } from "./world.ts";

/** An outside Temporal, a hub and a key. Each machine that joins has a home of its own. */
export async function cluster(world: World, place = { ip: "127.0.0.1", prefix: [] as string[] }) {
  const [port, other] = await freePorts();
  const background = (...argv: string[]) => {
    const [file, ...args] = [...place.prefix, ...argv];
    const child = spawn(file, args, { stdio: "ignore", env: world.env, detached: true });
    world.defer(() => process.kill(-child.pid!, "SIGKILL"));
  };
  background(
    world.env.LOOPFORGE_TEMPORAL,
    ...devServerArguments(`${world.dir}/cluster.db`, port, other).with(
      3,
      place.prefix.length > 0 ? "0.0.0.0" : place.ip,
    ),
    "--headless",
  );
  execFileSync("git", ["init", "-q", "--bare", `${world.dir}/hub.git`], { env: world.env });
  background(
    "git",
    "daemon",
    `--listen=${place.ip}`,
    `--port=${other}`,
    `--base-path=${world.dir}`,
    "--export-all",
    "--enable=receive-pack",
    "--max-connections=0",
  );
  const shared = {
    TEMPORAL_ADDRESS: `${place.ip}:${port}`,
    LOOPFORGE_HUB: `git://${place.ip}:${other}/hub.git`,
    LOOPFORGE_KEY: `${world.dir}/fleet.key`,
  };
  const machine = (prefix = place.prefix) => {
    const own = Object.assign(new World(shared), { prefix });
    world.defer(() => own.close());
    return own;
  };
  const client = machine();
  const desk = new Repo(client, client.dir);
  await desk.cli("init", "--key", shared.LOOPFORGE_KEY);
  await until(async () => /ok +temporal/.test((await desk.cli("doctor")).stdout));

  async function worker(flags: string[] = [], own = machine()) {
    const started = new Repo(own, own.dir).start("worker", ...flags);
    own.defer(() => started.child.kill("SIGKILL") && started.done);
    const [, id] = await until(() => /Worker (\S+) is ready/.exec(started.output.stdout));
    return { ...started, id };
  }
  return { client, machine, worker };
}
