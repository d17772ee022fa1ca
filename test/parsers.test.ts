import { readFileSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { parseEnvelope } from "../activities/agents/envelope.ts";
import { scriptsOf } from "../activities/checks/commands.ts";
import { junitCases, tapCases } from "../activities/checks/reports.ts";
import { parseItems } from "../activities/connectors/sources.ts";
import { matcher } from "../activities/globs.ts";
import { hostPressure } from "../activities/host/pressure.ts";
import { parseTaskList } from "../activities/planning/task-list.ts";
import { presetsFor } from "../activities/presets/presets.ts";
import { isGranted } from "../activities/sandbox/proxy.ts";
import { parseYaml } from "../activities/settings/document.ts";
import { splitFrontMatter } from "../activities/settings/files.ts";
import { BlockedEnvelope } from "../schemas/envelope.ts";
import { Settings } from "../schemas/settings.ts";
import { UserError } from "../schemas/user-error.ts";
import { independenceOf } from "../workflows/kernel/lineage.ts";
import { scopesOverlap } from "../workflows/kernel/run/overlap.ts";

fc.configureGlobal({ seed: 20_270_104, numRuns: 200 });
const word = fc.stringMatching(/^[a-z]{2,8}$/);
const anyText = fc.string({ unit: "binary" });
const saved = fc.constantFrom<(text: string) => string>(
  (text) => text,
  (text) => text.replaceAll("\n", "\r\n"),
  (text) => text.replaceAll("\n", "\r"),
  (text) => `\n\n${text}\n\n`,
  (text) => `# Title\n\n${text}`,
);
const cases = fc.uniqueArray(fc.record({ id: word, status: fc.constantFrom("passed", "failed", "skipped") }), {
  selector: ({ id }) => id,
  minLength: 1,
});
const nowhere = () => null;

describe("files as people save them", () => {
  test("settings read the same in any letter case and with any line ending", () => {
    fc.assert(
      fc.property(
        fc.array(word, { minLength: 1 }),
        fc.integer({ min: 1, max: 99 }),
        saved,
        fc.boolean(),
        (checks, attempts, save, shout) => {
          const clean = stringify({
            checks,
            budget: { attempts: shout ? `${attempts}` : attempts },
            agent: "claude",
            scope: null,
          });
          const text = save(
            shout ? clean.replace(/^\s*\w+:|claude$(?![\s\S]*agent)/gm, (key) => key.toUpperCase()) : clean,
          );
          expect(parseYaml(text, Settings, "f").value).toEqual({ checks, budget: { attempts }, agent: ["claude"] });
        },
      ),
    );
  });

  test("any text is settings or a clear error", () => {
    const line = fc
      .tuple(
        fc.constantFrom("checks", "agent", "budget", "visual", "notify", "- run", "  use"),
        fc.oneof(anyText, fc.json()),
      )
      .map((parts) => parts.join(": "));
    fc.assert(
      fc.property(fc.array(line), (lines) => {
        try {
          parseYaml(lines.join("\n"), Settings, "f");
        } catch (error) {
          expect(error).toBeInstanceOf(UserError);
        }
      }),
    );
  });

  test("a loop file's body is kept byte for byte", () => {
    fc.assert(
      fc.property(anyText, fc.constantFrom("\n", "\r\n"), (body, end) => {
        expect(splitFrontMatter(`---${end}checks: x${end}---${end}${body}`, Settings, "f")).toMatchObject({
          body,
          settings: { checks: ["x"] },
        });
      }),
    );
    expect(splitFrontMatter("# Title\n---\nchecks: x\n---\nBody", Settings, "f")).toMatchObject({
      body: "# Title\nBody",
      settings: { checks: ["x"] },
    });
    expect(splitFrontMatter("---\nJust prose\n---\nMore", Settings, "f").body).toBe("---\nJust prose\n---\nMore");
    expect(splitFrontMatter("---\rchecks: x\r---\rBody\r", Settings, "f")).toMatchObject({
      body: "Body\r",
      settings: { checks: ["x"] },
    });
    expect(() => splitFrontMatter("---\nchecks: x\nBody", Settings, "f")).toThrow(/never closed/);
  });

  test("a task list gives its boxes, whatever the bullets", () => {
    const box = fc.record({
      title: word,
      bullet: fc.constantFrom("- [ ] ", "* [ ] ", "+ [] ", "1. [ ] ", "- [X] ", "- [x] "),
    });
    fc.assert(
      fc.property(fc.array(box), saved, (boxes, save) => {
        const text = `${boxes.map(({ title, bullet }) => `${bullet}${title}\n`).join("\n")}\n# End\n\n\`\`\`\n- [ ] quoted\n\`\`\`\n`;
        const { tasks } = parseTaskList(save(text), "f");
        expect(tasks.map(({ objective, done }) => [objective, done])).toEqual(
          boxes.map(({ title, bullet }) => [title, /x/i.test(bullet)]),
        );
        expect(new Set(tasks.map(({ id }) => id)).size).toBe(boxes.length);
      }),
    );
  });

  test("a task says its id, needs, scope and checks", () => {
    const list =
      "- [x] old\n- [ ] api: Build it\n  scope: `src/{a,b}/**`, docs\n  check: `make test`\n  - [ ] Nested\n- [ ] Use it (id: use)\n  Scope: only the client, nothing else\n  Depends on: api, old and Nested\n";
    expect(parseTaskList(list, "f").tasks.slice(1)).toMatchObject([
      { id: "api", objective: "api: Build it", scope: ["src/{a,b}/**", "docs"], checks: ["make test"] },
      { id: "nested", needs: [] },
      { id: "use", objective: "Use it\nScope: only the client, nothing else", needs: ["api", "nested"] },
    ]);
  });
});

describe("reports and replies", () => {
  test("JUnit and TAP give back the cases that they list", () =>
    fc.assert(
      fc.asyncProperty(cases, async (listed) => {
        const tags = { passed: "", failed: "<failure>a &lt; b</failure>", skipped: "<skipped/>" };
        const xml = `<?xml version="1.0"?><testsuites><testsuite>${listed.map(({ id, status }) => `<testcase name="${id}">${tags[status]}</testcase>`).join("\r\n")}</testsuite></testsuites>`;
        const tap = `TAP version 13\n${listed.map(({ id, status }, at) => `${status === "failed" ? "not " : ""}ok ${at + 1} - ${id}${status === "skipped" ? " # SKIP" : ""}\nnoise\n`).join("")}1..${listed.length}\n`;
        for (const found of [await junitCases(xml, nowhere), await tapCases(tap, nowhere)])
          expect(found.map(({ id, status }) => ({ id, status }))).toEqual(listed.map((each) => ({ ...each })));
      }),
    ));

  test("a report that Maven's Surefire 3.2.5 wrote", async () => {
    const found = await junitCases(readFileSync("test/reports/surefire.xml", "utf8"), nowhere);
    expect(found.map(({ id, status }) => `${id} ${status}`)).toEqual([
      "CalcTest > adds failed",
      "CalcTest > zero passed",
      "CalcTest > later skipped",
    ]);
  });

  test("no text breaks a parser, or passes for an envelope", () =>
    fc.assert(
      fc.asyncProperty(anyText, async (text) => {
        for (const found of [
          await junitCases(`<testsuite>${text}`, nowhere),
          await tapCases(text, nowhere),
          scriptsOf(text, "", []),
        ])
          expect(found).toBeInstanceOf(Array);
        expect(parseItems(`${text}\n{"id":1,"title":"t"}`).items).toContainEqual({ id: "1", title: "t", body: "" });
        const good = JSON.stringify({ nonce: "n", subject: "s", blocked: { reason: text } });
        expect([
          "value" in parseEnvelope(good, BlockedEnvelope, { nonce: "n", subject: "s" }),
          "value" in parseEnvelope(`${good}x${text}`, BlockedEnvelope, { nonce: "n", subject: "s" }),
        ]).toEqual([true, false]);
      }),
    ));

  test.for([
    ["A=1 timeout 5 bash -e ci/all.sh", [["ci/all.sh", false]]],
    ["cd web && ./verify >/dev/null 2>&1", [["web/verify", false]]],
    ["python3.11 tool.py | grep ok", [["tool.py", true]]],
    ["sh -c 'node run.js'", [["run.js", false]]],
    ["grep -q ok src/a.sh; python3 -m pytest tests; node -e 'x'", []],
  ] as const)("the scripts of `%s`", ([command, scripts]) => {
    expect(scriptsOf(command, "", presetsFor([])).map(({ path, observed }) => [path, observed])).toEqual(scripts);
  });
});

describe("authority", () => {
  const name = fc.string({ unit: "binary", minLength: 1 }).filter((text) => !/[/\0]|^\.\.?$/.test(text));

  test("a folder's scope holds every name in it, and nothing beside it", () => {
    fc.assert(
      fc.property(
        word,
        fc.array(name, { minLength: 1, maxLength: 4 }),
        fc.constantFrom("", "/", "/**"),
        (folder, parts, end) => {
          const [matches, path] = [matcher([`${folder}${end}`]), parts.join("/")];
          expect([
            matches(`${folder}/${path}`),
            matches(`${folder}1/${path}`),
            matcher(["**", `!${folder}${end}`])(`${folder}/${path}`),
          ]).toEqual([true, false, false]);
        },
      ),
    );
  });

  test("scopes that share a file are never said to be apart", () => {
    const glob = fc
      .array(fc.constantFrom("a", "b", "*", "**", "*.x", "a*"), { minLength: 1, maxLength: 3 })
      .map((parts) => parts.join("/"));
    const path = fc
      .array(fc.constantFrom("a", "b", "a.x", "ab"), { minLength: 1, maxLength: 4 })
      .map((parts) => parts.join("/"));
    fc.assert(
      fc.property(
        glob,
        glob,
        path,
        (a, b, file) => !(matcher([a])(file) && matcher([b])(file)) || scopesOverlap([a], [b]),
      ),
      { numRuns: 3_000 },
    );
  });

  test("a grant covers its own host and ports only", () => {
    const grants = ["example.org", "*.example.net", "127.0.0.1:5432"];
    const asked: [string, number][] = [
      ["example.org", 443],
      ["a.example.net", 80],
      ["127.0.0.1", 5432],
      ["example.org", 22],
      ["badexample.net", 443],
      ["127.0.0.1", 7233],
    ];
    expect(asked.map(([host, port]) => isGranted(grants, host, port))).toEqual([true, true, true, false, false, false]);
    expect(isGranted(["*"], "localhost", 80)).toBe(false);
  });

  test("rule: independence is computed from lineage, and never from a label", () => {
    const of = (agent: any, provider: string, ...models: string[]) => ({ agent, provider, models, context: "" });
    const reviewers = [
      of("opencode", "anthropic", "anthropic/a-20260101"),
      of("claude", "anthropic"),
      of("claude", "anthropic", "b"),
      of("codex", "openai"),
    ];
    expect(reviewers.map((reviewer) => independenceOf(reviewer, [of("claude", "anthropic", "a")]))).toEqual([
      "context",
      "context",
      "model",
      "provider",
    ]);
  });

  test("rule: new work responds to pressure on the host", () => {
    const calm = { loadPerCore: 1, freeMemory: 0.5, hottestCelsius: 50 };
    expect(
      [{}, { hottestCelsius: 99 }, { freeMemory: 0.01 }, { loadPerCore: 30 }].map((change) =>
        hostPressure({ ...calm, ...change }),
      ),
    ).toEqual([null, "thermal", "memory", "CPU"]);
  });
});
