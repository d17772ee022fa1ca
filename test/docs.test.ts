import { readdirSync, readFileSync } from "node:fs";
import { afterAll, expect, test } from "vitest";
import { readPlanFile } from "../activities/planning/plan-file.ts";
import { parseYaml } from "../activities/settings/document.ts";
import { PlanFile } from "../schemas/settings.ts";
import { references } from "../scripts/reference.mjs";
import { FIX_NODE, maker, NODE } from "./support/scripts.ts";
import { World } from "./support/world.ts";

const world = new World();
afterAll(() => world.close());
const examples = (kind: string, pages = readdirSync("docs")) =>
  pages.flatMap((page) =>
    [...readFileSync(`docs/${page}`, "utf8").matchAll(new RegExp(`\`\`\`${kind}\n([\\s\\S]*?)\`\`\``, "g"))].map(
      ([, text]) => text,
    ),
  );

test("the generated references are up to date (npm run docs)", () => {
  for (const [path, text] of Object.entries(references())) expect(readFileSync(path, "utf8")).toBe(text);
});

test("every example of settings, a plan or a task list is valid", async () => {
  for (const text of examples("yaml")) expect(Object.keys(parseYaml(text, PlanFile, "example").value)).not.toEqual([]);
  const { dir } = world.repo(
    Object.fromEntries(examples("markdown").map((text) => [text.includes("[ ]") ? "tasks.md" : "loop.md", text])),
  );
  expect((await readPlanFile(`${dir}/tasks.md`)).tasks).toMatchObject([
    { id: "schema", scope: ["db"] },
    { needs: ["schema"] },
  ]);
});

test("the tutorial's commands work in order, and its completion completes", () => {
  const repo = world.repo(NODE, { agent: maker(FIX_NODE) });
  repo.sh(`ln -s ${world.cli} ${world.dir}/bin/loopforge`);
  expect(repo.sh(examples("sh", ["tutorial.md"])[0])).toMatch(/is completed[\s\S]*holds[\s\S]*Merged[\s\S]*Reverted/);
  expect(
    repo.sh(
      `bash -c 'source <(loopforge completion bash); COMP_WORDS=(loopforge run --det); COMP_CWORD=2; _loopforge; echo $COMPREPLY'`,
    ),
  ).toBe("--detach");
});

test("rule: no production code branches on a product, language or framework", () => {
  const names = /pytest|cargo|maven|gradle|vitest|jest\b|go\.mod|pyproject/i;
  const sources = ["activities", "workflows", "workers", "cli"].flatMap((folder) =>
    readdirSync(folder, { recursive: true }).map((file) => `${folder}/${file}`),
  );
  const code = (path: string) => readFileSync(path, "utf8").replace(/^\s*(\/\/|\/?\*).*/gm, "");
  expect(sources.filter((path) => /\.tsx?$/.test(path) && names.test(code(path)))).toEqual([]);
});
