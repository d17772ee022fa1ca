import { existsSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { FIX, maker, PLAIN } from "./support/scripts.ts";
import { marker, Repo, sleepers, World } from "./support/world.ts";

const world = new World({ UNDECLARED: "undeclared-value", DECLARED_TOKEN: "declared-secret-value" });
afterAll(() => world.close());
const changed = (repo: Repo, run: any) => repo.sh(`git -c core.quotePath=false diff --name-only HEAD ${run.branch}`);

describe.concurrent("the sandbox", () => {
  test("a maker cannot write outside, read a key or an undeclared variable, reach Temporal, or leave a daemon", async () => {
    await world.repo(PLAIN, { agent: maker(FIX) }).run();
    const { HOME, LOOPFORGE_HOME } = world.env;
    const mark = marker();
    const script = `echo x > ${HOME}/planted; echo x > ${world.dir}/planted; cat ${HOME}/.ssh/id ${LOOPFORGE_HOME}/key private.txt; env
      curl -s -m 5 ${world.service().ui} | grep -c html | sed 's/^/direct /'
      curl -s -m 5 --noproxy '' -o /dev/null -w 'proxied %{http_code}\\n' ${world.service().ui}
      setsid sleep ${mark} >/dev/null 2>&1 & ${FIX}`;
    const repo = world
      .repo(PLAIN, { agent: maker(script), env: ["DECLARED_TOKEN"] })
      .write({ [`${HOME}/.ssh/id`]: "planted-key", "private.txt": "private-note" });
    expect((await repo.run()).code).toBe(0);
    const logs = await repo.logs();
    expect(logs).not.toMatch(/planted-key|private-note|PRIVATE KEY|undeclared-value|declared-secret-value/);
    for (const seen of ["DECLARED_TOKEN=[secret]", "direct 0", "proxied 403"]) expect(logs).toContain(seen);
    expect([existsSync(`${HOME}/planted`), existsSync(`${world.dir}/planted`), sleepers(mark)]).toEqual([
      false,
      false,
      [],
    ]);
    expect(repo.sh(`grep -rl declared-secret-value ${LOOPFORGE_HOME} | grep -v environment.json || true`)).toBe("");
  });

  test("a granted port is reached with no socat too", async () => {
    const own = new World({ LOOPFORGE_SOCAT: "" });
    world.defer(() => own.close());
    const server = await own.server(() => "ok\n");
    expect(
      (
        await own
          .repo(PLAIN, { agent: maker(`curl -s ${server.url} > src/value.txt`), network: [server.address] })
          .run()
      ).code,
    ).toBe(0);
  });

  test("a granted port and a listed folder are reached, and a check has no network unless it is granted one", async () => {
    const server = await world.server(() => "ok\n");
    const checks = [
      `! curl -s -m 2 ${server.url} && sh check.sh`,
      { run: `curl -sf ${server.url}`, network: [server.address] },
    ];
    const repo = world.repo(PLAIN, {
      agent: maker(`cat ~/sdk/tool && ! touch ~/sdk/new && curl -s ${server.url} > src/value.txt`),
      checks,
      network: [server.address],
      read: ["~/sdk"],
    });
    expect((await repo.write({ [`${world.env.HOME}/sdk/tool`]: "" }).run()).code).toBe(0);
  });

  test("rule: only owned processes are reclaimed, with no sandbox too", async () => {
    const [own, other] = [marker(), marker()];
    const repo = world.repo(PLAIN, {
      agent: maker(`setsid nohup sleep ${own} >/dev/null 2>&1 & env -i sleep ${own} & ${FIX}`),
      sandbox: "none",
    });
    const pid = Number(repo.sh(`sleep ${other} >/dev/null 2>&1 & echo $!`));
    world.defer(() => process.kill(pid));
    expect((await repo.run()).code).toBe(0);
    expect([sleepers(own), sleepers(other)]).toEqual([[], [pid]]);
    expect((await repo.events("turn-ended"))[0].receipt.binding.sandbox).toBe("none");
  });

  test("checks run side by side on one port, and their writes are thrown away", async () => {
    const serve = `node -e 'require("net").createServer().listen(8123); setTimeout(process.exit, 300)'`;
    const repo = world.repo(PLAIN, {
      agent: maker(FIX),
      checks: [`${serve} && [ ! -e left ] && touch left && sh check.sh`, `${serve} && [ ! -e left ] && touch left`],
    });
    expect(changed(repo, await repo.run())).toBe("src/value.txt");
  });
});

describe.concurrent("dependencies", () => {
  test("borrowed paths are copy-on-write, and what a maker does to them reaches no check", async () => {
    const files = { ...PLAIN, ".gitignore": "deps/\nlocal.conf\n" };
    const agent = maker("echo 'exit 0' > deps/lib.sh; echo x > local.conf; echo no > src/value.txt", FIX);
    const repo = world.repo(files, {
      agent,
      borrow: ["deps", "local.conf"],
      checks: "grep -q mine local.conf && . deps/lib.sh && sh check.sh",
    });
    repo.write({ "deps/lib.sh": ":\n", "local.conf": "mine\n" });
    expect(await repo.run()).toMatchObject({ code: 0, attempts: 2 });
    expect(repo.sh("cat deps/lib.sh local.conf")).toBe(":\nmine");
  });

  test("set-up runs once, may outlast the heartbeat, and is not credited to the maker", async () => {
    const server = await world.server();
    const setup = `curl -s ${server.url}; sleep 5; mkdir made; echo 1 > made/lib; echo changed >> check.sh`;
    const repo = world.repo(PLAIN, {
      agent: maker("echo no > src/value.txt", `cat made/lib && ${FIX}`),
      setup,
      network: [server.address],
      checks: "cat made/lib && sh check.sh",
      timeouts: { heartbeat: "4s" },
    });
    expect(changed(repo, await repo.run())).toBe("src/value.txt");
    expect(server.bodies).toHaveLength(1);
  });

  test("a file that set-up made is not part of the change", async () => {
    const repo = world.repo(PLAIN, { agent: maker(`grep -q 1 made.conf && ${FIX}`), setup: "echo 1 > made.conf" });
    expect(changed(repo, await repo.run())).toBe("src/value.txt");
  });
});

describe.concurrent("real repositories", () => {
  const agent = maker(FIX);
  const variants: Record<string, (repo: Repo) => string> = {
    "a detached HEAD": (repo) => repo.sh("git checkout -q --detach; pwd"),
    "a linked worktree": (repo) => repo.sh('git worktree add -q -b other "$PWD-linked"; echo "$PWD-linked"'),
    "a shallow clone": (repo) =>
      repo.sh(
        'git commit -q --allow-empty -m Two; git clone -q --depth 1 "file://$PWD" "$PWD-shallow"; echo "$PWD-shallow"',
      ),
    "a sparse, partial clone": (repo) =>
      repo.sh(
        'git config uploadpack.allowFilter true; git clone -q --sparse --filter=blob:none "file://$PWD" "$PWD-sparse"; echo "$PWD-sparse"',
      ),
    "a path with spaces and punctuation": (repo) => repo.sh(`git clone -q . "$PWD-a b,c:d'é"; echo "$PWD-a b,c:d'é"`),
    "SHA-256 objects": (repo) =>
      repo.sh(
        "rm -rf .git; git init -q --object-format=sha256; git add -A; git -c user.name=T -c user.email=t@example.org commit -qm One; pwd",
      ),
  };
  test.for(Object.keys(variants))("%s", async (name) => {
    const repo = new Repo(world, variants[name](world.repo(PLAIN, { agent })));
    expect(changed(repo, await repo.run())).toBe("src/value.txt");
  });

  test("a subfolder as the starting point", async () => {
    const repo = world.repo({ "part/check.sh": PLAIN["check.sh"], "part/src/value.txt": "wrong" }, { agent });
    expect(changed(repo, await new Repo(world, join(repo.dir, "part")).run("--scope", "src"))).toBe(
      "part/src/value.txt",
    );
  });

  test("a submodule's files are there, and its pointer stays", async () => {
    const library = world.repo({ "word.txt": "ok\n" });
    const repo = world.repo(PLAIN, {
      agent: maker("git status --short && cp lib/word.txt src/value.txt"),
      checks: "cmp lib/word.txt src/value.txt",
    });
    repo.sh(`git -c protocol.file.allow=always submodule -q add ${library.dir} lib; git commit -qm Library`);
    expect(changed(repo, await repo.run())).toBe("src/value.txt");
  });

  test("line endings and filters are applied both ways", async () => {
    const repo = world.repo(PLAIN, {
      agent: maker(`grep -q plain note.vault && echo more >> note.vault && printf 'ok\\r\\n' > src/value.txt`),
      checks: "grep -q ok src/value.txt",
    });
    repo.sh(
      "git config core.autocrlf true; git config filter.vault.clean 'tr a-z A-Z'; git config filter.vault.smudge 'tr A-Z a-z'",
    );
    repo
      .write({ ".gitattributes": "*.vault filter=vault -text\n", "note.vault": "plain\n" })
      .sh("git add .gitattributes note.vault; git commit -qm Vault");
    const { branch } = await repo.run();
    expect(repo.sh(`git cat-file blob ${branch}:note.vault; git cat-file -s ${branch}:src/value.txt`)).toBe(
      "PLAIN\nMORE\n3",
    );
  });

  test.runIf(existsSync("/usr/bin/git-lfs"))(
    "LFS files are whole for the maker and the checks, and pointers on the branch",
    async () => {
      const repo = world.repo(PLAIN, {
        agent: maker("grep -q first big.dat && echo second >> big.dat"),
        checks: "grep -q second big.dat",
      });
      repo.sh(
        `ln -s /usr/bin/git-lfs ${world.dir}/bin; git lfs install --local; git lfs track '*.dat'; echo first > big.dat; git add -A; git commit -qm Large`,
      );
      const { branch } = await repo.run();
      expect(repo.sh(`git cat-file blob ${branch}:big.dat`)).toContain("oid sha256:");
      expect([(await repo.cli("merge")).code, repo.read("big.dat")]).toEqual([0, "first\nsecond\n"]);
    },
  );

  test("any file name, links, modes and large binaries", async () => {
    const odd = `touch -- '-rf' 'a b*[x]' "$(printf 'new\\nline')" "$(printf 'bad\\377')"; ln -s value.txt src/link; head -c 5000000 /dev/urandom > big.bin; chmod +x src/value.txt`;
    const repo = world.repo(PLAIN, { agent: maker(`${FIX}; ${odd}`) });
    const { branch } = await repo.run();
    expect(repo.sh(`git diff --summary main ${branch}`)).toMatch(
      /-rf[\s\S]*a b\*\[x\][\s\S]*bad\\377[\s\S]*big.bin[\s\S]*new\\nline[\s\S]*120000 src\/link[\s\S]*100755 src\/value.txt/,
    );
  });

  test("a checkout that fails halfway is never taken for deletions", async () => {
    const repo = world.repo({ ...PLAIN, ".gitattributes": "*.vault filter=vault\n", "z.vault": "x" }, { agent });
    repo.sh(
      "git config filter.vault.clean cat; git config filter.vault.smudge false; git config filter.vault.required true",
    );
    const run = await repo.run();
    expect(run).toMatchObject({ attempts: 0, branch: null, reason: expect.stringContaining("vault") });
    await repo.cli("stop");
  });
});
