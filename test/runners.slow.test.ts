import { resolve } from "node:path";
import { afterAll, expect, test } from "vitest";
import { FIX_NODE, maker, NODE } from "./support/scripts.ts";
import { World } from "./support/world.ts";

// Reports as real runners write them. The gauntlet covers pytest, Go and Cargo.

const world = new World();
afterAll(() => world.close());
const SOURCE = 'import { sum } from "../src/sum.js";\n';
const nested = (from: string, check: (a: string, b: string) => string) =>
  `${from}\n${SOURCE}describe("sum", () => { it("adds <zero> & more", () => ${check("sum(2, 0)", "2")}); it("adds", () => ${check("sum(2, 3)", "5")}); it.skip("later", () => {}); });`;
const WITH_NODE = nested(
  'import assert from "node:assert"; import { describe, it } from "node:test";',
  (a, b) => `assert.equal(${a}, ${b})`,
);

test.for([
  [
    "vitest, through npm test",
    {
      "package.json": '{"type":"module","scripts":{"test":"vitest run"}}',
      "test/sum.test.js": nested('import { describe, expect, it } from "vitest";', (a, b) => `expect(${a}).toBe(${b})`),
    },
    "npm test",
  ],
  ["Node's TAP", { "test/sum.test.js": WITH_NODE }, "npm test"],
  [
    "Node's JUnit",
    { "test/sum.test.js": WITH_NODE },
    { run: "node --test --test-reporter=junit --test-reporter-destination=out.xml", report: { junit: "*.xml" } },
  ],
] as const)("%s", async ([, files, checks]) => {
  const repo = world.repo({ ...NODE, ...files }, { agent: maker(FIX_NODE), checks });
  repo.sh(`ln -s ${resolve("node_modules")} node_modules`);
  const run = await repo.run();
  expect(run.code, `${run.said}${await repo.logs()}`).toBe(0);
  expect(run.said).toMatch(/1 of 3 cases pass[\s\S]*already red: .* > adds\n[\s\S]*2 of 3 cases pass/);
});
