// `npm run bench [-- GROUP…]` times LoopForge through its CLI, with the sandbox, verification and durability on.
// Each figure is the least of its rounds, and what is compared takes turns within a round.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { cluster } from "../test/support/cluster.ts";
import { FIX, maker, PLAIN } from "../test/support/scripts.ts";
import getTools from "../test/support/tools.ts";
import { marker, sleepers, until, World } from "../test/support/world.ts";

await getTools();
const world = new World({ LOOPFORGE_IDLE_MS: "3600000" });
const row = (work, figure, beside = "") => console.log(`| ${work} | ${figure} | ${beside} |`);
const seconds = (ms) => (ms < 1_000 ? `${Math.round(ms)} ms` : `${(ms / 1000).toFixed(2)} s`);
const against = (work, ms, name, otherMs) =>
  row(work, seconds(ms), `${name}: ${seconds(otherMs)} (${(ms / otherMs).toFixed(2)}×)`);

/** Each case prepares itself and gives the work to time, which may give a check to run afterwards. */
async function least(rounds, ...cases) {
  const best = cases.map(() => Infinity);
  for (let round = 0; round < rounds; round++) {
    for (const [index, prepare] of cases.entries()) {
      const work = await prepare();
      const began = performance.now();
      const check = await work();
      best[index] = Math.min(best[index], performance.now() - began);
      if (typeof check === "function") check();
    }
  }
  return best;
}

const must =
  (repo, ...args) =>
  async () => {
    const { code, all } = await repo.cli(...args);
    if (code !== 0) throw new Error(all);
  };
const counting = (n) => `n=$(ls out 2>/dev/null | wc -l); [ $n -ge ${n} ] || { echo "FAIL part $n"; exit 1; }`;
const STEP = "mkdir -p out; touch out/$LOOPFORGE_ATTEMPT";
const loop =
  (n, settings = {}) =>
  () =>
    must(
      world.repo({ "check.sh": counting(n) }, { agent: maker(STEP), budget: { attempts: n }, ...settings }),
      "run",
      "Work",
    );
const graph =
  (tasks, settings = {}, where = world) =>
  () => {
    const listed = tasks.map(([id, time, needs]) => ({
      id,
      objective: `SLEEP ${time}`,
      needs,
      checks: `test -f ${id}`,
    }));
    const agent = { command: "sleep $(sed -n 's/^SLEEP //p'); touch $LOOPFORGE_TASK" };
    return must(
      where.repo({ "plan.yaml": JSON.stringify({ agent, tasks: listed, ...settings }) }),
      "graph",
      "-f",
      "plan.yaml",
    );
  };
const flat = (n, time) => Array.from({ length: n }, (_, index) => [`t${index}`, time]);
const status = (pid, name) =>
  Number(new RegExp(`${name}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]);
const cpuMs = (pid) =>
  readFileSync(`/proc/${pid}/stat`, "utf8")
    .split(") ")[1]
    .split(" ")
    .slice(11, 13)
    .reduce((sum, ticks) => sum + 10 * ticks, 0);
async function working(script) {
  const mark = marker();
  const repo = world.repo(PLAIN, { agent: maker(script.replaceAll("MARK", mark)) });
  await repo.run("--detach");
  await until(() => sleepers(mark).length > 0);
  return { repo, mark };
}

const GROUPS = {
  async attempts() {
    const { rival } = await import("./rival.mjs");
    await least(2, loop(10));
    const [one, theirOne, ten, theirTen] = await least(
      5,
      loop(1),
      () => rival(world, 1),
      loop(10),
      () => rival(world, 10),
    );
    against("Ten attempts, service warm", ten, "Sandcastle", theirTen);
    against("Each further attempt", (ten - one) / 9, "Sandcastle", (theirTen - theirOne) / 9);
    against("One attempt, service warm", one, "Sandcastle", theirOne);
    const [eight, theirEight] = await least(3, graph(flat(8, 2)), () => rival(world, 1, 8));
    against("8 tasks of 2 s, verified and merged", eight, "Sandcastle", theirEight);
    const [cold] = await least(3, () => world.repo({}).cli("down").then(loop(1)));
    against("One attempt, service cold", cold, "Sandcastle", theirOne);
  },

  async checks() {
    const [ms] = await least(
      1,
      loop(5, {
        agent: maker(`sleep 1; ${STEP}`),
        checks: ["sleep 2; sh check.sh", "sleep 2 # two", "sleep 2 # three"],
      }),
    );
    against("Five attempts, a 1 s agent, three 2 s checks", ms, "in turn", 35_000);
  },

  async graphs() {
    const uneven = [
      ["a", 6],
      ["b", 2],
      ["c", 4, ["b"]],
      ["d", 6, ["a"]],
      ["e", 3, ["c"]],
      ["f", 1],
    ];
    const shared = { checks: "sleep 3", parallel: 16 };
    const [path, batched] = await least(1, graph(uneven), graph(flat(16, 0), shared));
    against("An uneven graph", path, "its critical path", 12_000);
    against("16 ready tasks, a 3 s check", batched, "16 checks in turn", 48_000);
    const [small, large] = await least(1, graph(flat(50, 0)), graph(flat(500, 0)));
    against("Each task of 500", large / 500, "of 50", small / 50);
  },

  async fleet() {
    const { client, worker } = await cluster(world);
    const runs = () => {
      const repo = client.repo(PLAIN, { agent: maker(`sleep 15; ${FIX}`) });
      return () => Promise.all([1, 2, 3, 4, 5, 6].map((n) => must(repo, "run", `Run ${n}`)()));
    };
    await worker(["--slots", "1"]);
    const [one] = await least(1, runs);
    await Promise.all([worker(["--slots", "1"]), worker(["--slots", "1"])]);
    const [three] = await least(1, runs);
    row(
      "Six runs of 15 s on three workers",
      seconds(three),
      `one worker: ${seconds(one)} (${(one / three).toFixed(2)}× the throughput)`,
    );
  },

  async large() {
    const repo = world.repo({ "check.sh": counting(1) }, { agent: maker(STEP) });
    for (let n = 0; n < 50_000; n++) repo.write({ [`src/${n % 500}/${n}.ts`]: `export const value = ${n};\n` });
    repo.sh("git add -A; git commit -qm Large");
    const turns = (n) => () =>
      must(
        repo.write({
          "loopforge.yaml": JSON.stringify({ agent: maker(`${STEP}; echo // >> src/1/1.ts`), checks: counting(n) }),
        }),
        "run",
        "Work",
        "--dirty",
        "ignore",
      );
    let trees = 0;
    const [few, many, worktree] = await least(
      2,
      turns(3),
      turns(9),
      () => () => repo.sh(`git worktree add -q --detach ../tree-${trees++}`),
    );
    against("An attempt that edits one of 50,000 files", (many - few) / 6, "git worktree add", worktree);
    row("A run of three attempts there", seconds(few));
  },

  async advice() {
    const files = Object.fromEntries(
      Array.from({ length: 5_000 }, (_, n) => [`src/${n % 50}/${n}.ts`, `import "./${n + 50}.ts";\n`.repeat(100)]),
    );
    const repo = world.repo({ ...files, "src/notes.txt": "" });
    const turns = (file) => () =>
      must(
        repo.write({
          "loopforge.yaml": JSON.stringify({ agent: maker(`${STEP}; echo // >> ${file}`), checks: counting(10) }),
        }),
        "run",
        "Work",
      );
    const [parsed, plain] = await least(3, turns("src/1/1.ts"), turns("src/notes.txt"));
    row("Advice, on an attempt in 5,000 files", seconds(Math.max(0, parsed - plain) / 10));
    // A stand-in for the CLI, which calls its hook after each of 100 edits.
    const calls = `const { execSync } = require("child_process"), fs = require("fs");
const [{ hooks: [{ command }] }] = JSON.parse(fs.readFileSync(process.env.CLAUDE_CONFIG_DIR + "/loopforge.json")).hooks.PostToolUse;
const began = Date.now();
for (let n = 0; n < 100; n++) execSync(command, { input: JSON.stringify({ tool_name: "Edit", tool_input: { file_path: "src/0/" + n * 50 + ".ts" } }) });
console.log(JSON.stringify({ type: "result", result: String((Date.now() - began) / 100) }));`;
    repo.write({ [`${world.dir}/bin/claude`]: `#!/usr/bin/env node\n${calls}` });
    await repo.run("--agent", "claude", "--attempts", "1");
    row(
      "Advice, on a tool call that edits a file",
      seconds(Number((await repo.events("turn-ended"))[0].receipt.call.claim)),
    );
  },

  async visual() {
    const serve = `node -e 'require("http").createServer((q, r) => r.end("<!doctype html><h1>Page</h1>" + "<p>Some words</p>".repeat(30))).listen(process.env.PORT)'`;
    const states = (n) =>
      loop(1, { visual: { serve, states: Array.from({ length: n }, (_, index) => ({ name: `s${index}` })) } });
    const [one, eleven] = await least(2, states(1), states(11));
    row("Capturing and comparing each further state", seconds((eleven - one) / 20));
  },

  async looking() {
    const repo = world.repo(PLAIN, { agent: maker(FIX) });
    const { id } = await repo.run();
    const runs = `${world.env.LOOPFORGE_HOME}/runs`;
    repo.sh(`for n in $(seq 1000); do mkdir ${runs}/copy$n; cp ${runs}/${id}/*.json ${runs}/copy$n; done`);
    const bare = () => () => void execFileSync(process.execPath, ["-e", "0"], { env: world.env });
    const [node, ...times] = await least(
      10,
      bare,
      ...["--help", "status", "list"].map((command) => () => must(repo, command)),
    );
    for (const [index, work] of ["`--help`", "`status`, 1,000 stored runs", "`list`, 1,000 stored runs"].entries())
      against(work, times[index], "`node -e 0`", node);
    repo.sh(`rm -r ${runs}/copy*`);
  },

  async control() {
    for (const [work, script] of [
      ["`stop`", "sleep MARK"],
      ["`stop`, against a tree that ignores signals", "trap '' TERM; sleep MARK"],
    ]) {
      row(work, seconds((await least(3, async () => must((await working(script)).repo, "stop")))[0]));
    }
    const { repo, mark } = await working("sleep MARK");
    const [agent] = sleepers(mark);
    const [resumed] = await least(
      1,
      () => () =>
        process.kill(world.service().worker.pid, "SIGKILL") && until(() => sleepers(mark).some((pid) => pid !== agent)),
    );
    row("From a worker's death until its turn goes on", seconds(resumed));
    await repo.cli("stop");
    const crowd = world.repo(PLAIN, { agent: maker(`sleep 5; ${FIX}`) });
    row(
      "50 concurrent runs of 5 s on one worker",
      seconds(
        (
          await least(
            1,
            () => () => Promise.all(Array.from({ length: 50 }, (_, n) => must(crowd, "run", `Run ${n}`)())),
          )
        )[0],
      ),
    );
  },

  async resources() {
    await world.repo({}).cli("down");
    const { repo } = await working("sleep MARK & while :; do seq 100000; sleep 0.5; done");
    const pids = Object.values(world.service()).flatMap((each) => each.pid ?? []);
    const total = (measure) => pids.reduce((sum, pid) => sum + measure(pid), 0);
    await delay(10_000);
    const before = total(cpuMs);
    await delay(20_000);
    row(
      "Service while an agent prints 1 MB a second",
      `${((total(cpuMs) - before) / 200).toFixed(1)}% of a core, ${Math.round(total((pid) => status(pid, "VmRSS")) / 1024)} MB`,
    );
    await repo.cli("pause");
    await delay(15_000);
    const { pid } = world.service().worker;
    const wakeUps = () =>
      Number(repo.sh(`cat /proc/${pid}/task/*/status | awk '/^voluntary/ { n += $2 } END { print n }'`));
    const asleep = wakeUps();
    await delay(20_000);
    row("Worker with only waiting runs", `${((wakeUps() - asleep) / 20).toFixed(1)} wake-ups a second`);
    await repo.cli("stop");
    const sizes = [];
    for (let round = 0; round < 5; round++)
      sizes.push(await loop(200)()().then(() => Math.round(status(pid, "VmRSS") / 1024)));
    row("Worker's memory after each 200 of 1,000 attempts", `${sizes.join(", ")} MB`);
    const [{ id }] = await repo.json("list");
    const bytes = repo.sh(`cd ${world.env.LOOPFORGE_HOME}/runs/${id}; cat journal/* artifacts/* | wc -c`);
    row("Stored for each attempt, logs and diff aside", `${(bytes / 200_000).toFixed(1)} KB`);
  },
};

try {
  const chosen = process.argv.slice(2);
  console.log("| Work | LoopForge | Beside it |\n|---|---|---|");
  for (const name of chosen.length > 0 ? chosen : ["attempts", "checks"]) {
    for (const group of name === "all" ? Object.values(GROUPS) : [GROUPS[name]]) await group();
  }
} finally {
  await world.close();
}
