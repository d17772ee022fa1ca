import { execFileSync } from "node:child_process";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { afterAll, expect, test } from "vitest";
import { chaos } from "./support/chaos.ts";
import { FIX, maker, PLAIN } from "./support/scripts.ts";
import { World } from "./support/world.ts";

const shelf = new World();
afterAll(() => shelf.close());
const sh = (script: string, cwd = shelf.dir) =>
  execFileSync("sh", ["-ec", script], { cwd, encoding: "utf8", stdio: "pipe" });

// The tracked files as they are now, in a repository of their own.
const source = `${shelf.dir}/source`;
sh(
  `mkdir ${source}; git ls-files -z --cached --others --exclude-standard | tar -c --null --ignore-failed-read -T - | tar -x -C ${source}`,
  process.cwd(),
);
sh("git init -q; git add -A; git -c user.name=T -c user.email=t@example.org commit -qm Source", source);

function installed(name: string, spec: string) {
  sh(`mkdir ${name}; cd ${name}; echo '{"type":"module"}' > package.json; npm install --no-audit --no-fund ${spec}`);
  const world = Object.assign(new World(), { cli: `${shelf.dir}/${name}/node_modules/.bin/loopforge` });
  shelf.defer(() => world.close());
  return world;
}

test("in a fresh clone npm start runs the demo, and its packed install survives chaos with its caches deleted", async () => {
  const world = new World();
  const { HOME, PATH, ...own } = world.env;
  const started = execFileSync("npm", ["start"], {
    cwd: source,
    env: { ...process.env, ...own, TMPDIR: world.dir },
    encoding: "utf8",
    stdio: "pipe",
  });
  await world.close();
  expect(started).toMatch(/is completed/);

  sh(`npm pack --pack-destination ${shelf.dir}`, source);
  const packed = installed("packed", `${shelf.dir}/loopforge-*.tgz`);
  await chaos(packed, 8, () => sh(`mv ${packed.env.LOOPFORGE_HOME}/cache gone 2>/dev/null || true; rm -rf gone`));

  const repo = packed.repo(PLAIN, { agent: maker(FIX) });
  const [, example] = /```js\n(import .* from "loopforge"[\s\S]*?)```/.exec(readFileSync("docs/tutorial.md", "utf8"))!;
  writeFileSync(`${shelf.dir}/packed/example.js`, example);
  expect(repo.sh(`node ${shelf.dir}/packed/example.js`)).toMatch(/completed loopforge\//);
});

test("installed from a git URL, it runs a loop", async () => {
  rmSync(`${source}/node_modules`, { recursive: true, force: true });
  expect(
    (
      await installed("cloned", `git+file://${source}`)
        .repo(PLAIN, { agent: maker(FIX) })
        .run()
    ).code,
  ).toBe(0);
});
