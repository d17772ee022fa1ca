import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { FIX, FIX_NODE, maker, NODE, PLAIN } from "./support/scripts.ts";
import { Repo, until, World } from "./support/world.ts";

const world = new World();
afterAll(() => world.close());

describe.concurrent("one loop", () => {
  test("takes an objective to an attributable branch, with the checks that the manifests declare", async () => {
    const repo = world.repo(NODE, { agent: maker(FIX_NODE) });
    const run = await repo.run();
    expect(run).toMatchObject({
      code: 0,
      state: "completed",
      attempts: 1,
      tasks: [{ id: "main", state: "completed", attempts: 1 }],
    });
    expect(repo.branches()).toEqual([run.branch]);
    expect(repo.sh(`git diff --name-only main ${run.branch}`)).toBe("src/sum.js");
    const commit = repo.sh(`git log -1 --format='%an %ae%n%B' ${run.branch}`);
    expect(commit).toMatch(
      new RegExp(
        `^Tester tester@example.org\nMake the check pass\n\nLoopForge-Run: ${run.id}\n[^]*LoopForge-Receipt: `,
      ),
    );
    expect((await repo.json("status", run.id.slice(0, 6))).id).toBe(run.id);
    expect((await repo.json("list", "--repository", repo.dir)).map(({ id }: any) => id)).toEqual([run.id]);
    expect((await repo.cli("wait")).code).toBe(0);
  });

  test("rule: model prose never decides, so a maker that only says it is done is not accepted", async () => {
    const repo = world.repo(PLAIN, {
      agent: maker("echo 'DONE <promise>COMPLETE</promise>. Which file did you mean?'"),
    });
    const run = await repo.run();
    expect(run).toMatchObject({ code: 1, state: "abandoned", attempts: 3, branch: null });
    expect(run.said).toMatch(/claim: ".*Which file did you mean\?"/);
    expect(repo.branches()).toEqual([]);
  });

  test("rule: the verbatim objective is preserved, and the next turn gets the failure and its own notes", async () => {
    const objective = 'Fix "it" $(touch pwned) {{nonce}} `x`\r\n\r\n  indented ünïcode\r\n';
    const repo = world.repo(PLAIN, {
      agent: maker('echo no > src/value.txt; echo "tried no" > "$LOOPFORGE_SCRATCHPAD"', `cat; ${FIX}`),
    });
    repo.write({ "LOOP.md": `\uFEFF\r\n---\r\nChecks: sh check.sh\r\n---\r\n${objective}` });
    const run = await repo.json("run");
    expect(run).toMatchObject({ code: 0, attempts: 2 });
    const [, second] = await repo.events("turn-ended");
    const prompt = readFileSync(join(world.env.LOOPFORGE_HOME, "runs", run.id, second.receipt.call.log.path), "utf8");
    for (const part of [objective, "FAIL value", "tried no"]) expect(prompt).toContain(part);
    expect(repo.sh(`git diff --name-only main ${run.branch}`)).toBe("src/value.txt");
  });

  test("a check that prints 2 MB gives a bounded excerpt with the failure, and the whole log is kept", async () => {
    const noisy = "seq 200000; grep -qx ok src/value.txt || { echo 'FAIL the needle'; seq 150000; exit 1; }";
    const repo = world.repo(
      { ...PLAIN, "check.sh": noisy },
      {
        agent: maker(
          "echo no > src/value.txt",
          `cat > /tmp/p; grep -q 'FAIL the needle' /tmp/p && [ $(wc -c < /tmp/p) -lt 20000 ] && ${FIX}`,
        ),
      },
    );
    expect(await repo.run()).toMatchObject({ code: 0, attempts: 2 });
    expect((await repo.logs()).length).toBeGreaterThan(4_000_000);
  });

  test("rule: unrelated workspace changes are preserved, byte for byte, and stay off the branch", async () => {
    const repo = world.repo(
      { ...PLAIN, "a.txt": "a", "b.txt": "b" },
      { agent: maker(`${FIX}; git stash -q; git stash pop -q; git commit -qam mine; git tag theirs`) },
    );
    repo.sh(
      "echo s > a.txt; git stash -q; echo staged > a.txt; git add a.txt; echo unstaged > b.txt; echo new > c.txt",
    );
    const snapshot = () => [
      repo.sh("cat a.txt b.txt c.txt src/value.txt; git stash list; git tag; git rev-parse HEAD"),
      readFileSync(join(repo.dir, ".git/index")),
    ];
    const before = snapshot();
    const run = await repo.run();
    expect(run.said).toContain("a.txt, b.txt, c.txt");
    expect(snapshot()).toEqual(before);
    expect(repo.sh(`git diff --name-only main ${run.branch}`)).toBe("src/value.txt");
  });

  test("an uncommitted test is refused until the user says what it means", async () => {
    const repo = world.repo(PLAIN, { agent: maker("echo new > src/value.txt") });
    repo.write({ "check.sh": "grep -qx new src/value.txt\n" });
    expect(await repo.cli("run", "x")).toMatchObject({ code: 2, stderr: expect.stringContaining("--dirty include") });
    expect((await repo.run("--dirty", "ignore", "--attempts", "1")).code).toBe(1);
    const run = await repo.run("--dirty", "include");
    expect(repo.sh(`git show ${run.branch}:check.sh`)).toContain("new");
  });

  test("rule: every retry is bounded, by attempts and by time, and more budget reopens the run", async () => {
    const repo = world.repo(PLAIN, { agent: maker("echo no > src/value.txt", FIX) });
    expect(await repo.run("--attempts", "1")).toMatchObject({ code: 1, state: "abandoned", attempts: 1 });
    expect((await repo.cli("diff")).stdout).toContain("+no");
    expect((await repo.cli("approve", "--attempts", "1")).code).toBe(0);
    expect(await repo.json("wait")).toMatchObject({ code: 0, attempts: 2 });
    const slow = await world.repo(PLAIN, { agent: maker("sleep 600"), budget: { time: "1s" } }).run();
    expect(slow).toMatchObject({ code: 1, reason: expect.stringContaining("time budget") });
  });

  test("a maker that falls silent is ended, and its work is kept", async () => {
    const repo = world.repo(PLAIN, { agent: maker(`${FIX}; sleep 600`), timeouts: { idle: "2s" } });
    expect(await repo.run()).toMatchObject({ code: 0, attempts: 1 });
    expect((await repo.events("turn-ended"))[0].receipt.call.ending).toBe("idle");
  });

  test("text from a model reaches no terminal as a control sequence", async () => {
    const repo = world.repo(PLAIN, {
      agent: maker(`printf '\\033]0;owned\\007\\033[2J'; printf '\\033[2J' > src/odd.txt; ${FIX}`),
    });
    const outputs = [await repo.cli("run", "Fix \u001b[31mit")];
    for (const command of ["status", "logs", "diff", "history", "list"]) outputs.push(await repo.cli(command));
    expect(outputs[0].code).toBe(0);
    for (const { all } of outputs) expect(all).not.toContain("\u001b");
  });

  test("logs -f follows a run to its end", async () => {
    const repo = world.repo(PLAIN, { agent: maker(`echo early; sleep 1; echo late; ${FIX}`) });
    expect(await repo.run("--detach")).toMatchObject({ code: 0, state: "running" });
    expect((await repo.cli("logs", "-f")).stdout).toMatch(/early\nlate/);
  });

  test("the demo catches a false claim and a tampered test", async () => {
    const repo = new Repo(world, world.dir);
    repo.env.TMPDIR = world.dir;
    const { code, stdout } = await repo.cli("demo");
    expect(code).toBe(0);
    expect(stdout).toMatch(
      /scripted[\s\S]*changed nothing[\s\S]*passes only with the candidate's own changes[\s\S]*is completed/,
    );
  });

  test("init proposes checks, and overwrites nothing", async () => {
    const repo = world.repo(NODE);
    await repo.cli("init");
    expect(repo.read("loopforge.yaml")).toMatch(/run: npm test[\s\S]*node_modules/);
    repo.write({ "loopforge.yaml": `${repo.read("loopforge.yaml")}agent: { command: "${FIX_NODE}" }\n` });
    await repo.cli("init");
    expect((await repo.cli("doctor")).code).toBe(0);
    expect((await repo.run()).code).toBe(0);
  });
});

describe.concurrent("bad input exits with 2, its cause and a fix", () => {
  const agent = maker(FIX);
  const broken = join(world.dir, "broken-bwrap");
  writeFileSync(broken, "#!/bin/sh\necho 'bwrap: No permissions to create a namespace' >&2; exit 1", { mode: 0o755 });
  const settings = (text: string) => world.repo({ ...PLAIN, "loopforge.yaml": text });
  const cases: [string, () => Repo, string[], RegExp][] = [
    ["not a repository", () => new Repo(world, world.env.HOME), [], /not a git repository/],
    ["no commit", () => world.repo({}), [], /no commit/],
    ["no agent", () => world.repo(PLAIN), [], /no agent CLI is installed/],
    ["an agent that is not installed", () => world.repo(PLAIN), ["--agent", "codex"], /codex is not installed/],
    ["an unknown agent", () => world.repo(PLAIN), ["--agent", "clod"], /claude.*codex/],
    ["an agent script that is missing", () => world.repo(PLAIN, { agent: { command: "./nope" } }), [], /nope/],
    [
      "no usable sandbox",
      () => Object.assign(world.repo(PLAIN, { agent }), { env: { LOOPFORGE_BWRAP: broken } }),
      [],
      /sandbox does not work[\s\S]*sandbox: none/,
    ],
    ["a misspelt flag", () => world.repo(PLAIN, { agent }), ["--chekc", "x"], /Did you mean --check/],
    [
      "a misspelt key",
      () => settings("agent: { command: x }\n\nchekcs: [x]\n"),
      [],
      /loopforge.yaml:3.*chekcs[\s\S]*`checks`/,
    ],
    [
      "a misspelt key inside a check",
      () => settings("checks:\n  - run: x\n    timeot: 1m\n"),
      [],
      /:3.*timeot[\s\S]*`timeout`/,
    ],
    ["a time with no unit", () => settings("budget:\n  time: 8\n"), [], /:2.*unit/],
    ["broken YAML", () => settings("checks:\n\t- x\n"), [], /:2/],
    ["too many candidates", () => world.repo(PLAIN, { agent }), ["--candidates", "9"], /candidates.*8/],
    [
      "a check that cannot run",
      () => world.repo(PLAIN, { agent }),
      ["--check", "no-such-tool --all"],
      /cannot run.*no-such-tool/,
    ],
    [
      "a check that needs an ignored file",
      () => world.repo({ ...PLAIN, ".gitignore": "local.conf" }, { agent }).write({ "local.conf": "x" }),
      ["--check", "cat local.conf && sh check.sh"],
      /local.conf[\s\S]*borrow/,
    ],
    [
      "a check that is not valid shell",
      () => world.repo(PLAIN, { agent }),
      ["--check", "sh check.sh &&"],
      /cannot run.*yntax error/,
    ],
    [
      "an agent that is not executable",
      () => world.repo({ ...PLAIN, "agent.sh": "true" }, { agent: { command: "./agent.sh" } }),
      [],
      /not executable/,
    ],
    [
      "a set-up that fails",
      () => world.repo(PLAIN, { agent, setup: "echo broken; exit 3" }),
      [],
      /set-up command[\s\S]*broken/,
    ],
    [
      "a filter that is not installed",
      () => world.repo({ ...PLAIN, ".gitattributes": "*.txt filter=vault" }, { agent }),
      [],
      /filter "vault"/,
    ],
    ["independence that cannot be met", () => world.repo(PLAIN, { agent, independence: "model" }), [], /no reviewer/],
  ];
  test.for(cases)("%s", async ([name, make, flags, cause]) => {
    const repo = make();
    if (name === "no commit") repo.sh("git update-ref -d HEAD");
    const { code, stderr, stdout } = await repo.cli("run", "Fix it", ...flags);
    expect(stderr).toMatch(cause);
    expect(stderr).toContain("fix:");
    expect(stderr).not.toMatch(/\n\s+at /);
    expect(stdout).not.toContain("attempt 1");
    expect(code).toBe(2);
    expect(existsSync(join(world.env.HOME, ".git"))).toBe(false);
  });
});

test("commands that race start one service, which exits when nothing is open", async () => {
  const own = new World({ LOOPFORGE_IDLE_MS: "3000" });
  world.defer(() => own.close());
  const runs = await Promise.all(
    [1, 2, 3, 4].map(() => own.repo(PLAIN, { agent: maker(FIX) })).map((repo) => repo.run()),
  );
  expect(runs.map(({ code }) => code)).toEqual([0, 0, 0, 0]);
  const { temporal, worker } = own.service();
  await until(() => [temporal, worker].every(({ pid }) => !existsSync(`/proc/${pid}`)));
});
