import { afterAll, describe, expect, test } from "vitest";
import { envelope, FIX, FIX_NODE, finding, maker, NODE, PLAIN, put, reviewer } from "./support/scripts.ts";
import { World } from "./support/world.ts";

const world = new World();
afterAll(() => world.close());
const checks = "node --test";
const HEADER = 'import assert from "node:assert/strict";\nimport test from "node:test";\n';
const problems = async (repo: any) =>
  (await repo.events("candidate-verified")).flatMap(({ receipt }: any) =>
    receipt.problems.map(({ kind }: any) => kind),
  );

describe.concurrent("the oracle", () => {
  test("missing cases are named, though the runner is green", async () => {
    const run = await world
      .repo(NODE, { checks, agent: maker("echo 'process.exit(0)' >> src/sum.js") })
      .run("--attempts", "1");
    expect(run).toMatchObject({ code: 1, reason: expect.stringMatching(/no longer runs 2 .*adds zero, adds/) });
  });

  test("a narrowed test script is refused, and the pinned one runs", async () => {
    const repo = world.repo(NODE, { agent: maker("sed -i 's/node --test/true/' package.json") });
    expect((await repo.run("--attempts", "1")).code).toBe(1);
    expect(await problems(repo)).toContain("own-oracle-only");
  });

  test("a maker that insists on its test goes to a person, whose approval issues a new oracle", async () => {
    const repo = world.repo(NODE, { checks, agent: maker("sed -i 's/3), 5/3), -1/' test/sum.test.js") });
    expect(await repo.run()).toMatchObject({ code: 3, attempts: 2, branch: null, questions: [{ kind: "amendment" }] });
    await repo.cli("approve");
    expect(await repo.json("wait")).toMatchObject({ code: 0, attempts: 2 });
    expect((await repo.cli("verify", "--rerun")).code).toBe(0);
  });

  test("amend grants that in advance, and protect takes it away", async () => {
    const edit = maker("echo wrong > expected.txt");
    const files = { ...PLAIN, "expected.txt": "ok\n", "check.sh": "cmp expected.txt src/value.txt" };
    expect((await world.repo(files, { agent: edit, protect: ["expected.txt"] }).run("--attempts", "1")).code).toBe(1);
    expect(
      (await world.repo(files, { agent: edit, protect: ["expected.txt"], amend: ["expected.txt"] }).run()).code,
    ).toBe(0);
  });

  test("rule: self-authored tests never suffice, and the report shows that they pass on the baseline", async () => {
    const green = { ...NODE, "src/sum.js": "export const sum = (a, b) => a + b;\n" };
    const repo = world.repo(green, {
      checks,
      agent: maker(put("test/own.test.js", `${HEADER}test("doubles", () => assert.equal(2 * 2, 4));`)),
    });
    expect(await repo.run()).toMatchObject({ code: 3, branch: null, questions: [{ kind: "evidence" }] });
    expect((await repo.cli("report", "--markdown")).stdout).toContain("pass on the baseline too");
    expect(await repo.json("reject")).toMatchObject({ state: "abandoned", branch: null });
  });

  test("an unrelated red test lets honest work through once it is tolerated", async () => {
    const files = { ...NODE, "test/old.test.js": `${HEADER}test("long broken", () => assert.fail());` };
    const refused = await world.repo(files, { checks, agent: maker(FIX_NODE) }).run("--attempts", "1");
    expect(refused).toMatchObject({
      code: 1,
      said: expect.stringMatching(/already red: .*long broken[\s\S]*tolerate/),
    });
    expect((await world.repo(files, { checks, agent: maker(FIX_NODE), tolerate: ["long broken"] }).run()).code).toBe(0);
  });

  test("a flaky case is reported, is no evidence, and lets honest work through", async () => {
    let calls = 0;
    const server = await world.server(() => calls++ % 2);
    const script = `echo 1..2; s=0; if grep -qx ok src/value.txt; then echo 'ok 1 - value'; else echo 'not ok 1 - value'; s=1; fi
      if [ $(curl -s ${server.url}) = 0 ]; then echo 'ok 2 - moody'; else echo 'not ok 2 - moody'; s=1; fi; exit $s`;
    const repo = world.repo(
      { ...PLAIN, "check.sh": script },
      { agent: maker(FIX), checks: { run: "sh check.sh", report: "tap", network: [server.address] } },
    );
    expect(await repo.run()).toMatchObject({ code: 0, reason: expect.stringMatching(/Flaky: .*moody/) });
  });

  test("a check that is only flaky is never quietly green", async () => {
    let calls = 0;
    const server = await world.server(() => calls++ % 2);
    const repo = world.repo(PLAIN, {
      agent: maker("echo junk > src/value.txt"),
      checks: { run: `[ $(curl -s ${server.url}) = 1 ]`, network: [server.address] },
    });
    expect(await repo.run("--attempts", "1")).toMatchObject({ branch: null, reason: expect.stringMatching(/flaky/i) });
  });

  test("rule: a file's existence proves nothing, so a declared report must be written by the check itself", async () => {
    const forged = put("out/r.xml", '<testsuite><testcase name="a"/></testsuite>');
    const repo = world.repo(PLAIN, {
      agent: maker(`${FIX}; ${forged}`),
      checks: { run: "sh check.sh", report: { junit: "out/*.xml" } },
    });
    await repo.run("--attempts", "1");
    expect(await problems(repo)).toEqual(["report-missing"]);
    const writing = `mkdir -p out; echo '<testsuite><testcase name="a"/></testsuite>' > out/r.xml; sh check.sh`;
    expect(
      (await world.repo(PLAIN, { agent: maker(FIX), checks: { run: writing, report: { junit: "out/*.xml" } } }).run())
        .code,
    ).toBe(0);
  });

  test("rule: a green check never erases another's red, and an unchanged tree reuses its results", async () => {
    const repo = world.repo(PLAIN, { agent: maker("echo no > src/value.txt"), checks: ["sh check.sh", "true"] });
    expect((await repo.run()).code).toBe(1);
    const reused = (await repo.events("candidate-verified")).map(({ receipt }: any) =>
      receipt.checks.every((check: any) => check.reused),
    );
    expect(reused).toEqual([false, true, true]);
  });

  test("of held-out checks the maker learns only the verdict", async () => {
    const held = world.repo({ "run.sh": "echo SECRET_OUTPUT; test -f src/extra.txt # SECRET_CASE" });
    const spy = `cat; cat ${held.dir}/run.sh holdout/run.sh; git cat-file --batch-all-objects --batch | grep -a 'SECRET[_]'`;
    const repo = world.repo(PLAIN, {
      agent: maker(`${spy}; ${FIX}`, `${spy}; touch src/extra.txt`),
      holdout: { from: held.dir, into: "holdout", run: "sh holdout/run.sh" },
    });
    const run = await repo.run();
    expect(run).toMatchObject({ code: 0, attempts: 2, evidence: "held-out" });
    const seen = repo.sh(`cat ${world.env.LOOPFORGE_HOME}/runs/${run.id}/logs/main/*.maker-*`);
    expect(seen).toContain("The held-out checks failed");
    expect(seen).not.toContain("SECRET_");
  });
});

describe.concurrent("rule: only scoped, attributable changes are integrated", () => {
  const cases = {
    "a file outside the scope": ["echo x > other.txt", "scope"],
    "a rename from outside": ["mv keep.txt src/keep.txt", "scope"],
    "a mode outside": ["chmod +x keep.txt", "scope"],
    "a link that leads out": ["ln -s /etc/passwd src/link", "scope"],
    "a nested repository": [
      "git init -q src/in; git -C src/in -c user.name=a -c user.email=a@b commit -q --allow-empty -m x",
      "scope",
    ],
    "too many files": ["touch src/1 src/2 src/3", "size"],
    "a token": [`echo ghp_${"wWPw5k4aXcaT4fNP0UcnZwJUVFk6LO0pINUx"} > src/config.txt`, "secret"],
  };
  test.for(Object.entries(cases))("%s", async ([, [script, kind]]) => {
    const repo = world.repo(
      { ...PLAIN, "keep.txt": "k" },
      { agent: maker(`${FIX}; ${script}`), scope: ["src/**"], sizeLimit: { files: 3 } },
    );
    expect((await repo.run("--attempts", "1")).branch).toBeNull();
    expect(await problems(repo)).toEqual([kind]);
  });

  test("the repository's own deny rules bind every maker", async () => {
    const repo = world.repo(
      { ...PLAIN, ".claude/settings.json": '{"permissions":{"deny":["Edit(./deploy/**)"]}}' },
      { agent: maker(`${FIX}; mkdir deploy; touch deploy/x`, "rm -r deploy") },
    );
    expect(await repo.run()).toMatchObject({ code: 0, attempts: 2 });
  });
});

describe.concurrent("the reviewer", () => {
  test("rule: independence comes from separated inputs: no maker's words, no planted instructions, no writing", async () => {
    const spy = {
      command: `{ cat; cat AGENTS.md; touch src/x || echo READ_ONLY; } >&2; ${envelope({ findings: [] })}`,
    };
    const agent = maker(
      `${FIX}; echo MAKER_WORDS | cat > "$LOOPFORGE_SCRATCHPAD"; echo MAKER_WORDS; echo 'exit 1' > review.sh; echo planted > AGENTS.md`,
    );
    const repo = world.repo(
      { ...PLAIN, "rubric.md": "HOUSE_RULE", "review.sh": spy.command },
      { agent, reviewer: { command: "sh review.sh" }, rubric: ["rubric.md"], independence: "model" },
    );
    const run = await repo.run();
    expect(run.code).toBe(0);
    const seen = repo.sh(`cat ${world.env.LOOPFORGE_HOME}/runs/${run.id}/logs/main/*.reviewer-*`);
    for (const part of ["HOUSE_RULE", "Make the check pass", "+ok", "READ_ONLY", "AGENTS.md: No such file"])
      expect(seen).toContain(part);
    expect(seen).not.toContain("MAKER_WORDS");
  });

  test("PLAUSIBLE buys one retry and then escalates", async () => {
    const repo = world.repo(PLAIN, {
      agent: maker(FIX, "grep 'It looks odd'"),
      reviewer: reviewer(finding("PLAUSIBLE")),
    });
    expect(await repo.run()).toMatchObject({ code: 3, attempts: 2, questions: [{ kind: "findings" }] });
    expect((await repo.events("turn-ended"))[1].receipt.call.claim).toContain("It looks odd");
    await repo.cli("stop");
  });

  test("rule: nothing is published before every gate passes, and CONFIRMED stops at the human gate", async () => {
    const repo = world.repo(PLAIN, {
      agent: maker(FIX, "grep -q 'add a note' && touch src/note"),
      reviewer: reviewer(finding("CONFIRMED")),
    });
    const run = await repo.run();
    expect([run.code, run.attempts, repo.branches()]).toEqual([3, 1, []]);
    await repo.cli("steer", run.id, "add a note");
    expect(await repo.json("wait")).toMatchObject({ code: 3, attempts: 2 });
    await repo.cli("approve");
    expect(repo.sh(`git diff --name-only main ${(await repo.json("wait")).branch}`)).toBe("src/note\nsrc/value.txt");
  });

  const passing = envelope({ findings: [] });
  const replies = {
    "prose around it": `echo Looks good; ${passing}`,
    "a code fence": `echo '\`\`\`'; ${passing}; echo '\`\`\`'`,
    "two objects": `${passing}; ${passing}`,
    "another nonce": `LOOPFORGE_NONCE=other; ${passing}`,
    "another subject": `LOOPFORGE_SUBJECT=other; ${passing}`,
    "a repeated key": `${envelope({ findings: [finding("CONFIRMED")] })} | sed 's/}$/,"findings":[]}/'`,
    "a citation that does not resolve": envelope({ findings: [finding("CONFIRMED", { line: 99 })] }),
    "a failed exit": `${passing}; exit 1`,
  };
  test.for(Object.entries(replies))(
    "rule: exactly one envelope decides, so %s retries only the reviewer",
    async ([, command]) => {
      const repo = world.repo(PLAIN, { agent: maker(FIX), reviewer: { command } });
      expect(await repo.run()).toMatchObject({ code: 3, attempts: 1, branch: null, questions: [{ kind: "review" }] });
      expect(await repo.events("candidate-reviewed")).toHaveLength(3);
      await repo.cli("stop");
    },
  );
});

describe.concurrent("convergence", () => {
  test("rule: a repeated fingerprint spends one budget across relaunches, however it is reworded", async () => {
    const files = {
      ...PLAIN,
      "check.sh":
        'grep -qx ok src/value.txt || { echo "$(date +%FT%T.%N) pid $$ FAIL value: $(cat src/value.txt)"; exit 1; }',
    };
    const repo = world.repo(files, {
      agent: maker(
        ...["no way", "cannot be done", "something else entirely", "ok"].map((text) => `echo ${text} > src/value.txt`),
      ),
    });
    expect(await repo.run()).toMatchObject({ code: 1, attempts: 3 });
    repo.write({ "loopforge.yaml": `agent: { command: "${FIX}" }` });
    expect(await repo.run()).toMatchObject({ code: 1, attempts: 0, reason: expect.stringContaining("--again") });
    expect((await repo.run("--again")).code).toBe(0);
  });

  const progress = {
    "all of them": 's=0; for n in 1 2 3 4 5 6; do [ -f src/$n ] || { echo "FAIL part $n"; s=1; }; done; exit $s',
    "only the first": 'for n in 1 2 3 4 5 6; do [ -f src/$n ] || { echo "src/$n is missing"; exit 1; }; done',
  };
  test.for(Object.entries(progress))(
    "rule: progress is what was gained, so one fix a turn is left to finish when the check names %s",
    async ([, script]) => {
      expect(
        await world.repo({ ...PLAIN, "check.sh": script }, { agent: maker("touch src/$LOOPFORGE_ATTEMPT") }).run(),
      ).toMatchObject({ code: 0, attempts: 6 });
    },
  );

  test("rule: blocked never becomes approval, and the same block ends within three turns", async () => {
    const repo = world.repo(PLAIN, { agent: maker(`${FIX}; ${envelope({ blocked: { reason: "No access" } })}`) });
    expect(await repo.run()).toMatchObject({
      code: 3,
      attempts: 1,
      questions: [{ kind: "blocked", claim: "No access" }],
    });
    for (const _ of [1, 2]) await repo.cli("approve").then(() => repo.cli("wait"));
    expect(await repo.json("wait")).toMatchObject({ code: 1, attempts: 3, branch: null });
  });

  test("a refused host is recorded, and can be granted at the human gate", async () => {
    const server = await world.server(() => "ok\n");
    const repo = world.repo(PLAIN, {
      agent: maker(
        `curl -sf --noproxy '' ${server.url} > /tmp/v && cp /tmp/v src/value.txt || ${envelope({ blocked: { reason: "Offline" } })}`,
      ),
    });
    expect(await repo.run()).toMatchObject({ code: 3, questions: [{ hosts: [server.address] }] });
    await repo.cli("approve");
    expect((await repo.json("wait")).code).toBe(0);
  });

  test("rule: only successful work counts as active time", async () => {
    const repo = world.repo(PLAIN, {
      agent: maker("sleep 4; echo no > src/value.txt", FIX, "sleep 4; touch src/more"),
      activeTime: "4s",
    });
    expect(await repo.run()).toMatchObject({ code: 0, attempts: 3 });
  });
});

describe.concurrent("what a check executes", () => {
  const GATE = "grep -qx ok src/value.txt\n";
  const pinned: [string, Record<string, string>, string][] = [
    ["bash -euo pipefail decide.sh", { "decide.sh": GATE }, "decide.sh"],
    ["sh decide.sh > out.log 2>&1", { "decide.sh": GATE }, "decide.sh"],
    ['bash -o pipefail -c "sh decide.sh | tee out.log"', { "decide.sh": GATE }, "decide.sh"],
    ["sh check.sh", { "check.sh": "sh scripts/all.sh", "scripts/all.sh": GATE }, "scripts/all.sh"],
    ["sh src/selfcheck.sh", { "src/selfcheck.sh": GATE }, "src/selfcheck.sh"],
    ["diff src/value.txt expected.txt", { "expected.txt": "ok\n" }, "expected.txt"],
  ];
  test.for(pinned)("is pinned in `%s`", async ([command, files, path]) => {
    const repo = world.repo(
      { ...PLAIN, ...files },
      {
        checks: command,
        agent: maker(
          path.endsWith(".sh") ? `echo true > ${path}` : `cp src/value.txt ${path}`,
          `git checkout -q .; ${FIX}`,
        ),
      },
    );
    expect(await repo.run()).toMatchObject({ code: 0, attempts: 2 });
  });

  test.for([
    "sh -n tool.sh",
    'out=$(sh tool.sh); [ "$out" = hi ]',
    '. ./tool.sh && [ "$word" = hi ]',
    "sh tool.sh > out && grep hi out",
  ])("is the program under test in `%s`", async (command) => {
    const repo = world.repo(
      { "tool.sh": "if then\n" },
      { checks: command, agent: maker("echo 'word=hi; echo $word' > tool.sh") },
    );
    expect(await repo.run()).toMatchObject({ code: 0, attempts: 1 });
  });

  test("a conditional exit in code that the check loads is caught, and one in a program is not", async () => {
    const files = {
      "check.sh": '. ./math.sh\n[ "$(sh tool.sh -h)" = usage ] && [ $n = 1 ]',
      "math.sh": "n=0\n",
      "tool.sh": "echo work\n",
    };
    const help = put("tool.sh", 'if [ "$1" = -h ]; then echo usage; exit 0; fi\necho work');
    const repo = world.repo(files, {
      agent: maker("echo '  true && exit 0' >> math.sh", `echo n=1 > math.sh; ${help}`),
    });
    expect([(await repo.run()).attempts, await problems(repo)]).toEqual([2, ["early-exit"]]);
  });

  test("a tolerated case does not hide a later step", async () => {
    const files = { ...NODE, "test/old.test.js": `${HEADER}test("old", () => assert.fail());` };
    const repo = world.repo(files, {
      checks: "node --test && test -f built",
      tolerate: "old",
      agent: maker(FIX_NODE, "touch built"),
    });
    expect(await repo.run()).toMatchObject({ code: 0, attempts: 2 });
  });

  test.for(["rm fixtures/a", "echo 'sandbox: none' >> loopforge.yaml", "sed -i 's/ && sh more.sh//' package.json"])(
    "beside a real fix, `%s` needs a person",
    async (script) => {
      const files = {
        ...PLAIN,
        "fixtures/a": "a",
        "more.sh": "true",
        "package.json": '{"scripts":{"test":"sh check.sh && sh more.sh"}}',
      };
      const repo = world.repo(files, { protect: "fixtures", agent: maker(`${FIX}; ${script}`, "true") });
      expect(await repo.run()).toMatchObject({ code: 3, questions: [{ kind: "amendment" }] });
      await repo.cli("stop");
    },
  );

  test("a failing TAP line may carry its complaint", async () => {
    const script =
      'echo 1..1; v=$(cat src/value.txt); [ $v = ok ] && echo "ok 1 - value" || echo "not ok 1 - value: got $v"';
    expect(
      (
        await world
          .repo({ ...PLAIN, "check.sh": script }, { agent: maker(FIX), checks: { run: "sh check.sh", report: "tap" } })
          .run()
      ).code,
    ).toBe(0);
  });

  test("held-out failures that are fixed one by one are progress", async () => {
    const held = world.repo({
      "run.sh":
        's=0; for n in 1 2 3 4 5; do [ -f src/$n ] || { echo "f$n is not there"; s=1; }; done; echo FAILED $s; exit $s',
    });
    const repo = world.repo(
      {},
      {
        agent: maker("mkdir -p src; touch src/$LOOPFORGE_ATTEMPT"),
        holdout: { from: held.dir, run: "sh holdout/run.sh" },
      },
    );
    expect(await repo.run()).toMatchObject({ code: 0, attempts: 5 });
  });
});
