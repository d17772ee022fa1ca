import { afterAll, describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { envelope, FIX, finding, maker, PLAIN, reviewer } from "./support/scripts.ts";
import { marker, sleepers, World } from "./support/world.ts";

const world = new World();
afterAll(() => world.close());

const task = (id: string, more = {}) => ({ id, objective: `Make ${id}`, checks: [`test -f out/${id}`], ...more });
const making = (cases: Record<string, string> = {}) => ({
  command: `mkdir -p out; case $LOOPFORGE_TASK in\n${Object.entries(cases)
    .map(([id, script]) => `${id}) ${script} ;;\n`)
    .join("")}*) touch out/$LOOPFORGE_TASK ;;\nesac`,
});
const states = (run: any) => Object.fromEntries(run.tasks.map(({ id, state }: any) => [id, state]));

async function graph(plan: object, files: Record<string, string> = { "shared.txt": "base\n" }, ...flags: string[]) {
  const repo = world.repo(files).write({ "plan.yaml": stringify(plan) });
  return { repo, run: await repo.json("graph", "-f", "plan.yaml", ...flags) };
}

describe.concurrent("a graph", () => {
  test("starts each task from its predecessors' merged result, with no barrier, and gives one commit for each", async () => {
    let release = (_: string) => {};
    const released = new Promise((resolve) => (release = resolve));
    const server = await world.server((request) => (request.url === "/wait" ? released : release("")));
    const agent = making({
      slow: `curl -s ${server.url}/wait; touch out/slow`,
      c: `cat out/a out/b && touch out/c; curl -s ${server.url}/go`,
    });
    const { repo, run } = await graph({
      agent,
      network: [server.address],
      tasks: [task("slow"), task("a"), task("b"), task("c", { needs: ["a", "b"] })],
    });
    expect(run).toMatchObject({ code: 0, attempts: 4 });
    expect(repo.sh(`git log --format=%s main..${run.branch} | sort`)).toBe("Make a\nMake b\nMake c\nMake slow");
    expect((await repo.cli("diff", "--task", "c", "--stat")).stdout).toMatch(/^ out\/c .*\n 1 file/);
    expect((await repo.cli("verify", "--rerun")).code).toBe(0);
  });

  test("a failed task holds only its dependants, and the result is delivered as partial", async () => {
    const { repo, run } = await graph({
      agent: making({ a: "true" }),
      tasks: [task("a"), task("b", { needs: ["a"] }), task("c")],
    });
    expect(run).toMatchObject({ code: 1, state: "abandoned", reason: expect.stringContaining("partial") });
    expect(states(run)).toEqual({ a: "abandoned", b: "blocked", c: "completed" });
    expect(repo.sh(`git diff --name-only main ${run.branch}`)).toBe("out/c");
  });

  test("two tasks that are green apart and red together never both land", async () => {
    const { repo, run } = await graph({
      agent: making(),
      checks: ["! test -f out/a || ! test -f out/b"],
      tasks: ["a", "b", "c", "d"].map((id) => task(id)),
    });
    expect(run.code).toBe(1);
    expect(repo.sh(`git diff --name-only main ${run.branch}`)).toMatch(/^out\/[ab]\nout\/c\nout\/d$/);
  });

  test("a conflict goes back to its task, which is told of the old view", async () => {
    const edit =
      "if grep -q '^<<<<<<<' shared.txt; then sed -i '/^[<=>]/d' shared.txt; else echo $LOOPFORGE_TASK > shared.txt; fi";
    const agent = making({ a: edit, b: `sleep 3; ${edit}` });
    const { repo, run } = await graph({
      agent,
      tasks: ["a", "b"].map((id) => task(id, { checks: [`grep -q ^${id}$ shared.txt`] })),
    });
    expect(run).toMatchObject({ code: 0, attempts: 3 });
    expect(repo.sh(`git show ${run.branch}:shared.txt | sort`)).toBe("a\nb");
  });

  test("a red check with no report may not gain a failure at a merge", async () => {
    const files = {
      "check.sh": 's=0; for n in a b keep; do test -f out/$n || { echo "FAIL $n"; s=1; }; done; exit $s',
      "out/keep": "",
    };
    const { run } = await graph({ agent: making({ a: "touch out/a; rm -f out/keep" }), tasks: [task("a")] }, files);
    expect(run).toMatchObject({ code: 1, branch: null });
  });

  test("a task whose work has landed with another's is done", async () => {
    const { run } = await graph({
      agent: making({ a: "touch out/a out/b" }),
      checks: "test -f out/b",
      tasks: [task("a"), task("b", { needs: ["a"] })],
    });
    expect(run).toMatchObject({ code: 0, attempts: 2 });
  });

  test("a task's check that cannot run is a fault before any turn", async () => {
    expect((await graph({ agent: making(), tasks: [task("a", { checks: "no-such-tool" })] })).run).toMatchObject({
      code: 2,
      attempts: 0,
    });
  });

  test("overlapping scopes take turns", async () => {
    const append = "echo $LOOPFORGE_TASK >> shared.txt";
    const tasks = ["a", "b"].map((id) => task(id, { scope: ["*.txt"], checks: [`grep -q ^${id}$ shared.txt`] }));
    expect((await graph({ agent: making({ a: append, b: append }), tasks })).run).toMatchObject({
      code: 0,
      attempts: 2,
    });
  });

  test("the run's checks may stay red until the end, and a red whole is repaired", async () => {
    const { run } = await graph({ agent: making({ finish: FIX }), tasks: [task("a")] }, PLAIN);
    expect([run.code, states(run)]).toEqual([0, { a: "completed", finish: "completed" }]);
  });

  test("the human gate addresses one task, while the others land", async () => {
    const picky = {
      command: `if [ $LOOPFORGE_TASK = a ]; then ${reviewer(finding("CONFIRMED", { file: "out/a" })).command}; else ${reviewer().command}; fi`,
    };
    const { repo, run } = await graph({ agent: making(), reviewer: picky, tasks: [task("a"), task("b")] });
    expect([run.code, states(run), repo.sh(`git diff --name-only main ${run.branch}`)]).toEqual([
      3,
      { a: "waiting", b: "completed" },
      "out/b",
    ]);
    await repo.cli("approve", "--task", "a");
    expect((await repo.json("wait")).code).toBe(0);
    expect(repo.sh(`git rev-list --count main..${run.branch}`)).toBe("2");
  });

  test("a Markdown list runs its open boxes, each with only its own text", async () => {
    const list =
      "\uFEFF# Tonight\r\n\r\n- [x] Made already\r\n- [ ] Make one\r\n  It is called FILE-one.\r\n* [ ] Make FILE-two (needs: Make one)\r\n";
    const agent = { command: "for name in $(grep -o 'FILE-[a-z]*'); do touch $name; done" };
    const repo = world.repo({ "check.sh": "test -f FILE-one -a -f FILE-two" }, { agent }).write({ "tasks.md": list });
    const run = await repo.json("graph", "-f", "tasks.md");
    expect(run).toMatchObject({ code: 0, attempts: 2, tasks: [{ id: "make-one" }, { needs: ["make-one"] }] });
  });

  const flawed: [string, string, RegExp][] = [
    [
      "plan.yaml",
      "tasks:\n- { id: a, objective: x, needs: [b] }\n- { id: b, objective: x, needs: [a] }",
      /:2.*a -> b -> a/,
    ],
    ["plan.yaml", "tasks:\n- { id: a, objective: x }\n- { id: b, objective: x, needs: [z] }", /:3.*"b" needs "z"/],
    ["plan.yaml", "tasks:\n- { id: a, objective: x }\n\n- { id: a, objective: x }", /:4.*"a" is repeated/],
    ["plan.yaml", `tasks:\n${"- { id: a, objective: x }\n".repeat(1_001)}`, /1000 tasks, which is the limit/],
    ["tasks.md", "# Done\n- [x] all of it\n", /no tasks/],
    ["tasks.md", "- [ ] one\n- [ ] two\n  needs: three\n", /:2.*"two" needs "three"/],
  ];
  test.for(flawed)("a flawed %s exits with 2 (%#)", async ([name, text, cause]) => {
    const repo = world.repo({ [name]: text }, { agent: making() });
    expect(await repo.cli("graph", "-f", name)).toMatchObject({ code: 2, stderr: expect.stringMatching(cause) });
  });
});

describe.concurrent("the planner", () => {
  const planned = (id: string, more = {}) => ({ id, objective: `Make ${id}`, scope: [`out/${id}`], ...more });
  const planner = (...tasks: object[]) => ({ command: envelope({ tasks }) });
  const settings = { agent: making(), checks: "test -f out/a -a -f out/b", scope: ["out/**"] };

  test("--plan-only writes a plan that runs", async () => {
    const repo = world.repo({}, { ...settings, planner: planner(planned("a"), planned("b", { needs: ["a"] })) });
    expect(await repo.json("graph", "Make both", "--plan-only")).toMatchObject({ code: 0, attempts: 0, branch: null });
    expect(await repo.json("graph", "-f", "plan.yaml")).toMatchObject({ code: 0, attempts: 2 });
  });

  const refused: [string, object[], RegExp][] = [
    ["reaches past the scope", [planned("a", { scope: ["**"], covers: [1, 2] })], /reaches beyond/],
    ["leaves a requirement out", [planned("a", { covers: [1] })], /requirement 2/],
    ["has a cycle", [planned("a", { needs: ["a"] })], /cycle/],
    ["sets its own checks", [planned("a", { checks: ["true"] })], /wrong shape/],
  ];
  test.for(refused)("rule: authority is never widened, so a plan that %s is refused", async ([, tasks, reason]) => {
    const run = await world.repo({}, { ...settings, planner: planner(...tasks) }).json("graph", "Make both:\n- a\n- b");
    expect(run).toMatchObject({ code: 1, attempts: 0, reason: expect.stringMatching(reason) });
  });

  test("rule: retirement forces a decision, and a split finishes inside the same budget", async () => {
    const run = await world
      .repo({}, { ...settings, agent: making({ main: "true" }), planner: planner(planned("a"), planned("b")) })
      .run();
    expect(run).toMatchObject({
      code: 0,
      attempts: 5,
      tasks: [{ id: "main", state: "replaced", successors: ["a", "b"] }, {}, {}],
    });
  });

  test("rule: a new id or wording is not a new strategy", async () => {
    const run = await world
      .repo({}, { ...settings, agent: maker("true"), planner: planner(planned("fresh", { scope: ["out/**"] })) })
      .run();
    expect(run).toMatchObject({ code: 1, attempts: 3, reason: expect.stringContaining("retired strategy") });
  });
});

describe.concurrent("competing candidates", () => {
  test("the first to pass wins, and the rest are ended", async () => {
    const mark = marker();
    const run = await world
      .repo(PLAIN, { agent: [maker(`sleep ${mark}`), maker(`sleep 1; ${FIX}`), maker("true")] })
      .run("--candidates", "3");
    expect([run.code, sleepers(mark)]).toEqual([0, []]);
  });

  test("evidence picks the smaller change, or the user picks", async () => {
    const agent = [maker(`${FIX}; seq 9 > src/more`), maker(FIX)];
    const [one, other] = [world.repo(PLAIN, { agent }), world.repo(PLAIN, { agent })];
    expect(
      one.sh(`git diff --name-only main ${(await one.run("--candidates", "2", "--pick", "evidence")).branch}`),
    ).toBe("src/value.txt");
    expect((await other.run("--candidates", "2", "--pick", "user")).code).toBe(3);
    await other.cli("approve", "--task", "main+1");
    expect(other.sh(`git diff --name-only main ${(await other.json("wait")).branch}`)).toContain("src/more");
  });
});
