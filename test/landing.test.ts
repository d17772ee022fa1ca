import { existsSync } from "node:fs";
import { afterAll, describe, expect, test } from "vitest";
import { FIX, maker, PLAIN } from "./support/scripts.ts";
import { World } from "./support/world.ts";

const world = new World();
afterAll(() => world.close());

async function completed(where = world) {
  const repo = where.repo({ ...PLAIN, "a.txt": "a\n", "b.txt": "b\n" }, { agent: maker(FIX) });
  const run = await repo.run();
  return {
    repo,
    run,
    dir: `${where.env.LOOPFORGE_HOME}/runs/${run.id}`,
    standing: () => repo.sh("git rev-parse HEAD; git status --porcelain; git worktree list; cat src/value.txt"),
  };
}

describe.concurrent("merge and undo", () => {
  test("rule: a landed change is reversible, and uncommitted work stays as it is", async () => {
    const { repo } = await completed();
    repo.sh("echo staged > a.txt; git add a.txt; echo unstaged > b.txt; echo new > c.txt");
    const values = [];
    for (const command of ["merge", "merge", "undo", "merge"])
      values.push([(await repo.cli(command)).code, repo.read("src/value.txt").trim()]);
    expect(values).toEqual([
      [0, "ok"],
      [0, "ok"],
      [0, "wrong"],
      [0, "ok"],
    ]);
    expect(repo.sh("git status --porcelain; cat a.txt b.txt c.txt")).toBe(
      "M  a.txt\n M b.txt\n?? c.txt\nstaged\nunstaged\nnew",
    );
  });

  const obstacles = {
    "a commit hook fails": [
      "printf '#!/bin/sh\\necho HOOK SAYS NO; exit 1' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit",
      /HOOK SAYS NO/,
    ],
    "the signer fails": ["git config commit.gpgSign true; git config gpg.program false", /sign/],
    "it would overwrite uncommitted work": ["echo mine > src/value.txt", /cannot take it/],
    "it conflicts with the target": [
      "echo theirs > src/value.txt; git commit -qam Theirs",
      /conflicts.*src\/value.txt/,
    ],
    "the target moved, and the merged tree is red": [
      "echo 'exit 1' >> check.sh; git commit -qam Stricter",
      /does not pass/,
    ],
  } as const;
  test.for(Object.entries(obstacles))("nothing lands and nothing is lost when %s", async ([, [script, message]]) => {
    const { repo, run, standing } = await completed();
    repo.sh(script);
    const before = standing();
    expect(await repo.cli("merge")).toMatchObject({ code: 1, stderr: expect.stringMatching(message) });
    expect([standing(), repo.branches()]).toEqual([before, [run.branch]]);
  });

  test("a target that moved is checked again, and merged", async () => {
    const { repo } = await completed();
    repo.sh("echo later > a.txt; git commit -qam Later");
    expect(await repo.cli("merge")).toMatchObject({ code: 0, stdout: expect.stringContaining("checked again") });
    expect(repo.sh("cat a.txt src/value.txt")).toBe("later\nok");
  });
});

describe.concurrent("rule: receipts are bound to what they evaluated", () => {
  const tamperings = {
    "an edited journal": (dir: string) => `sed -i 's/"exitCode":1/"exitCode":0/' ${dir}/journal/run.jsonl`,
    "a shortened journal": (dir: string) => `sed -i '$d' ${dir}/journal/lane-main.jsonl`,
    "a broken journal": (dir: string) => `sed -i '2s/^{//' ${dir}/journal/run.jsonl`,
    "an edited contract": (dir: string) => `sed -i 's/sh check.sh/true/g' ${dir}/contract.json`,
    "an edited log": (dir: string) => `for f in ${dir}/logs/run/*; do echo fine > $f; done`,
    "a moved branch": (_: string, branch: string) => `git branch -f ${branch} main`,
  };
  test.for(Object.entries(tamperings))("verify finds %s", async ([, tamper]) => {
    const { repo, run, dir } = await completed();
    expect((await repo.cli("verify", run.id)).code).toBe(0);
    repo.sh(tamper(dir, run.branch));
    expect(await repo.cli("verify", run.id)).toMatchObject({ code: 1, stdout: expect.stringContaining("FAILED") });
  });

  test("verify refuses another key", async () => {
    const { repo, run } = await completed();
    await repo.cli("init", "--key", `${repo.dir}.key`);
    repo.env.LOOPFORGE_KEY = `${repo.dir}.key`;
    expect((await repo.cli("verify", run.id)).code).toBe(1);
  });
});

test("rule: a run can be reconstructed with no server and no caches, and prune keeps what is not merged", async () => {
  const own = new World();
  world.defer(() => own.close());
  const { repo, run, dir } = await completed(own);
  await repo.cli("down");
  expect(await repo.json("prune", "--older-than", "0")).toMatchObject({ removed: [], kept: [run.id] });
  repo.sh(`rm -rf ${own.env.LOOPFORGE_HOME}/cache ${dir}/summary.json`);
  repo.env.LOOPFORGE_TEMPORAL = "/nonexistent";
  for (const args of [["status"], ["history"], ["diff"], ["report"], ["verify", "--rerun"], ["merge"]])
    expect([args, (await repo.cli(...args)).code]).toEqual([args, 0]);
  expect((await repo.json("prune")).removed).toEqual([]);
  expect((await repo.json("prune", "--older-than", "0")).removed).toEqual([run.id]);
  expect(existsSync(dir)).toBe(false);
});
