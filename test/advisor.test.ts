import { afterAll, describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { refersTo } from "../activities/advisor/imports.ts";
import { structureOf } from "../activities/advisor/structure.ts";
import { FIX, maker, PLAIN, put } from "./support/scripts.ts";
import { until, World } from "./support/world.ts";

const world = new World();
afterAll(() => world.close());

const FILES = {
  ...PLAIN,
  "core/a.ts": "export const a = 1;\n",
  "core/b.ts": "export const b = 1;\n",
  "core/c.py": "c = 1\n",
  "core/old.ts": "console.log('was here');\nconst = ;\n",
  "ui/view.ts": "export const view = 1;\n",
  "ui/gone.ts": "export const gone = 1;\n",
  "ui/user.ts": 'import { gone } from "./gone.js";\n',
};
const advisor = {
  rules: [{ name: "no-log", pattern: "console.log($$$)" }],
  boundaries: [{ from: "core", deny: "ui" }],
};
const SLOPPY = `${put("core/a.ts", 'import { view } from "../ui/view";\nconsole.log(view);')}echo 'export const = (' > core/b.ts; echo 'def (' > core/c.py; echo '// x' >> core/old.ts; rm -f ui/gone.ts`;
const kinds = async (repo: any) =>
  new Set((await repo.events("turn-ended")).flatMap(({ receipt }: any) => receipt.advice.map(({ kind }: any) => kind)));

describe.concurrent("advice", () => {
  test("with every advisory firing, each edit succeeds and the candidate is accepted", async () => {
    const turn = `${SLOPPY}; touch src/$LOOPFORGE_ATTEMPT; echo $LOOPFORGE_ATTEMPT > src/value.txt`;
    const check = 'for n in 1 2 3 4; do test -f src/$n || { echo "FAIL part $n"; exit 1; }; done';
    const repo = world.repo(
      { ...FILES, "check.sh": check },
      { agent: maker(turn), advisor: { ...advisor, breatherAfter: 9 } },
    );
    const run = await repo.run();
    expect(run).toMatchObject({ code: 0, attempts: 4, said: expect.stringContaining("advice (") });
    expect(await kinds(repo)).toEqual(
      new Set(["churn", "rule", "blast-radius", "integrity", "syntax", "layers", "drift", "snapshot"]),
    );
    const { advice } = (await repo.events("turn-ended"))[0].receipt;
    expect(advice).toContainEqual(expect.objectContaining({ kind: "blast-radius", evidence: ["ui/user.ts"] }));
    expect(advice.map(({ file }: any) => file)).not.toContain("core/old.ts");
  });

  test("a stale read is reported after another task has landed a change to the file", async () => {
    const server = await world.server(() => until(async () => (await repo.events("tasks-landed")).length > 0));
    const agent = {
      command: `if [ $LOOPFORGE_TASK = a ]; then sed -i 1s/^/a/ list; else curl -s ${server.url}; sed -i 9s/^/b/ list; fi`,
    };
    const repo = world.repo({
      list: "x\n".repeat(9),
      "plan.yaml": stringify({
        agent,
        network: [server.address],
        tasks: ["a", "b"].map((id) => ({ id, objective: id, checks: `grep ${id} list` })),
      }),
    });
    expect((await repo.json("graph", "-f", "plan.yaml")).code).toBe(0);
    expect(await kinds(repo)).toContain("stale-read");
  });

  test("a rule is a gate only where the user says so", async () => {
    const rules = [{ ...advisor.rules[0], gate: true }];
    const repo = world.repo(FILES, {
      agent: maker(`${FIX}; echo 'console.log(1)' >> core/a.ts`, "git checkout -q core"),
      advisor: { rules },
    });
    expect(await repo.run()).toMatchObject({ code: 0, attempts: 2, said: expect.stringMatching(/refused: .*no-log/) });
  });

  test("the breather comes in the next prompt for a command agent, and refunds nothing", async () => {
    const repo = world.repo(PLAIN, {
      agent: maker('echo no > src/value.txt; echo MY_PLAN > "$LOOPFORGE_SCRATCHPAD"; sed -n "/Take a breather/,\\$p"'),
      advisor: { breatherAfter: 2 },
    });
    expect(await repo.run()).toMatchObject({ code: 1, attempts: 3 });
    const claims = (await repo.events("turn-ended")).map(({ receipt }: any) => receipt.call.claim);
    expect(claims).toEqual(["", "", expect.stringMatching(/MY_PLAN[\s\S]*src\/value.txt/)]);
  });

  test("skills and instructions come from the baseline, and lessons reach later runs as claims", async () => {
    const files = {
      ...PLAIN,
      "AGENTS.md": "BASE_RULE",
      ".claude/skills/tidy/SKILL.md": "---\r\nname: tidy\r\ndescription: Tidies\r\n---\r\nSKILL_BODY",
    };
    const first = 'echo PLANTED > AGENTS.md; echo "Lesson: mind the gap" > "$LOOPFORGE_SCRATCHPAD"';
    const repo = world.repo(files, {
      agent: maker(first, `git checkout -q .; cat > /tmp/p; cat /tmp/p $(grep -o '/[^ ]*SKILL.md' /tmp/p); ${FIX}`),
    });
    await repo.run();
    expect(await repo.logs()).toMatch(/BASE_RULE[\s\S]*SKILL.md\): Tidies[\s\S]*SKILL_BODY/);
    expect(await repo.logs()).not.toContain("PLANTED");
    await repo.json("run", "Another objective");
    expect(await repo.logs()).toMatch(/Claims from earlier runs[\s\S]*mind the gap/);
  });
});

describe("the structure index", () => {
  test.for([
    ["web/a.tsx", 'import { b } from "./lib";\nexport const a = <p>{b}</p>;', "web/lib/index.ts"],
    ["a.cjs", 'const b = require("./b.cjs");', "b.cjs"],
    ["pkg/a.py", "from .b import thing\n", "pkg/b.py"],
    ["a.py", "import pkg.b as c\n", "src/pkg/b.py"],
    ["main.go", 'package main\nimport "example.org/m/store"\n', "store/store.go"],
    ["src/lib.rs", "use crate::store::Item;\nfn f() {}\n", "src/store/mod.rs"],
    ["src/org/A.java", "import org.store.B;\nclass A {}\n", "src/org/store/B.java"],
  ])("%s", async ([path, text, target]) => {
    const { errors, imports } = (await structureOf(path, text))!;
    expect(errors).toEqual([]);
    expect(
      [target, target.replace(/\b(lib|b|store)\b/g, "other")].map((each) =>
        imports.some((name) => refersTo(path, name, each)),
      ),
    ).toEqual([true, false]);
    expect((await structureOf(path, `${text}\n) {{ (`))!.errors).not.toEqual([]);
  });

  test("a missing bracket is found, and an unknown language has no structure", async () => {
    expect((await structureOf("a.ts", "function f() {\n  return 1;\n"))!.errors).not.toEqual([]);
    expect((await structureOf("a.ts", ""))!.errors).toEqual([]);
    expect(await structureOf("a.unknown", "(((")).toBeNull();
  });
});
