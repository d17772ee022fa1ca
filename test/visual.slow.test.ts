import { chromium } from "playwright-core";
import { afterAll, describe, expect, test } from "vitest";
import { envelope, FIX_NODE, maker, NODE, put, reviewer } from "./support/scripts.ts";
import { World } from "./support/world.ts";

// Real Chromium, synthetic pages, and a reviewer that approves everything.

const world = new World();
afterAll(() => world.close());

const SERVER = `const fs = require("fs");
require("http").createServer(({ url }, response) => {
  const file = url === "/" ? "index.html" : url.slice(1);
  response.writeHead(fs.existsSync(file) ? 200 : 404, { "content-type": file.endsWith(".css") ? "text/css" : "text/html" });
  response.end(fs.existsSync(file) ? fs.readFileSync(file) : "Not found");
}).listen(process.env.PORT);`;
const PAGE = `<!doctype html><link rel="stylesheet" href="site.css">
<div id="banner">Welcome</div>
<main><h1>Catalogue</h1><p class="intro">Everything that we keep in stock, in one list.</p>
<svg width="40" height="40"><circle cx="20" cy="20" r="15" fill="teal"/></svg>
<ul><li>Rope</li><li>Chalk</li></ul><input id="query"> <button id="more" onclick="extra.hidden=false">Show more</button>
<p id="extra" hidden>Twine</p><p id="clock"></p></main><footer>Contact</footer>
<script>clock.textContent = new Date().toISOString()</script>`;
const STYLE =
  "body { margin: 0; font: 16px sans-serif; color: #222 } #banner { padding: 12px; background: #def } main { padding: 16px; max-width: 600px; margin: auto } footer { padding: 8px; background: #eee }\n";
const SITE = {
  "server.cjs": SERVER,
  "index.html": PAGE,
  "site.css": STYLE,
  "about.html": '<!doctype html><h1 style="font-family: sans-serif">About</h1>',
};
const states = [
  { name: "home", viewport: "800x500" },
  { name: "narrow", viewport: "360x500", steps: [{ fill: "#query", with: "rope" }, { click: "#more" }] },
  { name: "about", path: "/about.html", viewport: "400x200" },
];
const visual = { serve: "node server.cjs", states, allow: ["#banner"] };

const css = (rules: string) => `echo '${rules}' >> site.css`;
const html = (from: string, to: string) => `sed -i 's|${from}|${to}|' index.html`;
const WANTED = html("Welcome", "Hello");
const GROWN = css("#banner { padding: 30px }");

const REGRESSIONS: Record<string, [string, RegExp]> = {
  "a font one pixel smaller": [css(".intro { font-size: 15px }"), /font-size from 16px to 15px/],
  "another weight": [css("li { font-weight: bold }"), /font-weight/],
  "another typeface": [css("h1 { font-family: serif }"), /font-family/],
  "three pixels of spacing": [css("ul { margin-top: 19px }"), /margin-top/],
  "spacing hidden in a reflow": [`${GROWN}; ${css("footer { padding-top: 10px }")}`, /padding-top/],
  "letter spacing": [css("h1 { letter-spacing: 0.5px }"), /letter-spacing/],
  "lost alignment": [css("h1 { text-align: center }"), /text-align/],
  "clipped text": [css(".intro { width: 80px; white-space: nowrap; overflow: hidden }"), /cut off/],
  "clipped text inside allow": [css("#banner { width: 10px; overflow: hidden }"), /cut off/],
  "a control covered by the allowed element": [
    css("#banner { position: fixed; inset: 0 0 auto 0; height: 480px }"),
    /covered|intercepts/,
  ],
  "a control covered by something invisible": [
    html("<footer>", '<div style="position:absolute;inset:0"></div><footer>'),
    /covered|intercepts/,
  ],
  "a hidden control": [css("@media (min-width: 500px) { #more { visibility: hidden } }"), /#more is gone or hidden/],
  "a lost element": [html("<li>Chalk</li>", ""), /gone or hidden/],
  "an extra element": [html("<footer>", "<p>Advert</p><footer>"), /is new/],
  "changed words": [html("Catalogue", "Catalog"), /text from "Catalogue"/],
  "lost contrast": [css(".intro { color: #bbb }"), /contrast/],
  "lost contrast inside allow": [css("#banner { color: #cde }"), /contrast/],
  "a changed picture": [html("teal", "red"), /pixels/],
  "a changed picture in a reflow": [`${GROWN}; ${html("teal", "red")}`, /pixels/],
  "a break at one viewport only": [css("@media (max-width: 400px) { main { width: 500px } }"), /state narrow/],
  "an error page": ["rm about.html", /404/],
  "a script error": [html("<footer>", "<script>nothing()</script><footer>"), /throws/],
  "a blank page": ["echo '<!doctype html>' > about.html", /blank/],
  "an unstable page": [html("Hello<", "<script>document.write(Math.random())</script><"), /unstable/],
  "a server that fails": ["echo 'throw 1' > server.cjs", /capture failed/],
  "no change where one was meant": [`${html("Hello", "Welcome")}; touch note`, /meant to change/],
};
const HONEST = {
  "new words": WANTED,
  "a new colour": css("#banner { background: #036; color: #fff }"),
  "a taller banner": GROWN,
  "a shorter banner": css("#banner { padding: 2px }"),
  "a fractional height": css("#banner { font-size: 19.3px; line-height: 1.37 }"),
  "words that wrap": html(
    "Welcome",
    "Welcome to the list of everything that we keep, which has grown rather long this year",
  ),
  "a new child": html("Welcome", 'Welcome <a href="/">Offers</a>'),
  "a shadow": css("#banner { box-shadow: 0 4px 12px #0006 }"),
  "a margin": css("#banner { margin: 10px 20px; border-radius: 8px }"),
  "its removal": html('<div id="banner">Welcome</div>', ""),
  "markup that is rearranged and looks the same": `${WANTED}; ${html("<h1>Catalogue</h1>", "<div><h1>Catalogue</h1></div>")}`,
};

const judged = (script: string, settings = {}, files = {}) =>
  world.repo({ ...SITE, ...files }, { agent: maker(script), reviewer: reviewer(), visual, ...settings });
const problems = async (repo: any) =>
  (await repo.events("candidate-verified"))[0].receipt.problems.map(({ detail }: any) => detail).join("\n");

describe.concurrent("rule: a screenshot's presence proves nothing", () => {
  test.for(Object.entries(REGRESSIONS))("vetoes %s", async ([, [script, reason]]) => {
    const repo = judged(`${WANTED}; ${script}`);
    const run = await repo.run("--attempts", "1");
    expect(run, run.said).toMatchObject({ code: 1, branch: null });
    expect(await problems(repo)).toMatch(reason);
  });

  test("vetoes a state that has become a duplicate", async () => {
    const repo = judged("cp index.html about.html", {
      visual: { ...visual, allow: ["html"], states: [states[0], { ...states[0], name: "about", path: "/about.html" }] },
    });
    await repo.run("--attempts", "1");
    expect(await problems(repo)).toMatch(/Only 1 of the states/);
  });

  test.for(Object.entries(HONEST))("passes %s", async ([, script]) => {
    const run = await judged(script).run("--attempts", "1");
    expect(run.state, run.said).toBe("completed");
  });

  test("fifty captures of an unchanged page raise no alarm", async () => {
    const many = Array.from({ length: 25 }, (_, index) => ({ ...states[index % 2], name: `s${index}` }));
    const run = await judged("touch note", { visual: { serve: visual.serve, states: many } }).run("--attempts", "1");
    expect(run.state, run.said).toBe("completed");
  });

  test("a command's captures, with a layout file, pass through the same gate", async () => {
    const draw = `const { crc32, deflateSync } = require("zlib"), fs = require("fs"), bars = JSON.parse(fs.readFileSync("bars.json"));
const rows = Buffer.concat(Array.from({ length: 60 }, (_, y) => Buffer.from([0, ...Array.from({ length: 100 }, (_, x) => (x < bars[Math.floor(y / 30)] && y % 30 < 20 ? 0 : 255))])));
const word = (n) => Buffer.from([n >>> 24, n >>> 16, n >>> 8, n]);
const chunk = (type, data, body = Buffer.concat([Buffer.from(type), data])) => Buffer.concat([word(data.length), body, word(crc32(body))]);
const header = Buffer.concat([word(100), word(60), Buffer.from([8, 0, 0, 0, 0])]);
fs.writeFileSync(process.env.LOOPFORGE_CAPTURES + "/chart.png", Buffer.concat([Buffer.from("89504e470d0a1a0a", "hex"), chunk("IHDR", header), chunk("IDAT", deflateSync(rows)), chunk("IEND", Buffer.alloc(0))]));
fs.writeFileSync(process.env.LOOPFORGE_CAPTURES + "/chart.json", JSON.stringify({ nodes: bars.map((width, i) => ({ id: "bar" + i, box: [0, i * 30, width, 20] })) }));`;
    const settings = {
      visual: { capture: "node draw.cjs", states: [{ name: "chart" }], allow: ["bar0"] },
      agent: maker("echo [80,45] > bars.json", "echo [80,40] > bars.json"),
    };
    const run = await judged("", settings, { "draw.cjs": draw, "bars.json": "[50,40]" }).run();
    expect(run, run.said).toMatchObject({ code: 0, attempts: 2 });
  });
});

describe("the report, in a real browser", () => {
  async function opened(repo: any) {
    await repo.cli("report", "--out", `${repo.dir}.html`);
    const browser = await chromium.launch({ executablePath: "/usr/bin/chromium" });
    world.defer(() => browser.close());
    const page = await browser.newPage();
    const requests: string[] = [];
    page.on("request", (request) => requests.push(request.url()));
    await page.goto(`file://${repo.dir}.html`);
    if (process.env.SCREENSHOTS)
      await page.screenshot({ path: `${process.env.SCREENSHOTS}/${Date.now()}.png`, fullPage: true });
    return { page, requests };
  }

  test("the maker and the reviewer get the images, the baseline is captured once, and the slider moves", async () => {
    const looking = { command: `ls "$LOOPFORGE_ATTACHMENTS" >&2; ${envelope({ findings: [] })}` };
    const second = `grep -q 'font-size from 16px' && test -s "$LOOPFORGE_ATTACHMENTS/home.difference.png" && git checkout -q site.css && ${GROWN}`;
    const repo = judged("", {
      agent: maker(`${WANTED}; ${css(".intro { font-size: 15px }")}`, second),
      reviewer: looking,
    });
    expect(await repo.run()).toMatchObject({ code: 0, attempts: 2 });
    expect(await repo.logs()).toMatch(/reviewer <==[\s\S]*home.after.png\nhome.before.png\nhome.difference.png/);
    expect(
      repo.sh(`find ${world.env.LOOPFORGE_HOME}/runs/${(await repo.json("status")).id}/logs -name '*capture*' | wc -l`),
    ).toBe("3");
    expect(new Set((await repo.events("candidate-reviewed"))[0].receipt.call.attached).size).toBeGreaterThan(6);
    const { page } = await opened(repo);
    await page.getByLabel("Compare home").fill("20");
    expect(
      await page
        .locator(".compare .before")
        .first()
        .evaluate((image) => getComputedStyle(image).clipPath),
    ).toContain("80%");
    expect(await page.locator(".compare rect").count()).toBeGreaterThan(0);
  });

  test("rule: a report quotes a model only as a labelled claim, which stays text", async () => {
    const hostile = "<img src=//example.invalid/x onerror=document.title=1><script>document.title=1</script>";
    const repo = world.repo(NODE, { agent: maker(`echo '${hostile}'`, `${FIX_NODE}; ${put("note.html", hostile)}`) });
    await repo.json("run", `Fix the sum ${hostile}`);
    const { page, requests } = await opened(repo);
    expect(await page.title()).toMatch(/^completed/);
    expect(await page.locator(".claim").innerText()).toBe(`The maker's claim, unverified: ${hostile}`);
    expect(await page.locator("main").innerText()).toMatch(
      /Completed[\s\S]*Strong[\s\S]*Objective[\s\S]*adds\s+failed\s+passed[\s\S]*changed nothing[\s\S]*not proven/,
    );
    expect([requests.length, await page.locator("img, script").count()]).toEqual([1, 0]);
  });

  test("a graph is drawn", async () => {
    const tasks = [
      { id: "schema" },
      { id: "api", needs: ["schema"] },
      { id: "docs" },
      { id: "client", needs: ["api", "docs"] },
    ].map((task) => ({ ...task, objective: `Make ${task.id}`, checks: `test -f ${task.id}` }));
    const repo = world.repo({ "plan.yaml": JSON.stringify({ tasks, agent: { command: "touch $LOOPFORGE_TASK" } }) });
    await repo.json("graph", "-f", "plan.yaml");
    const { page } = await opened(repo);
    expect([
      await page.locator("svg .node").count(),
      await page.locator("svg path").count(),
      await page.locator("svg .bar").count(),
    ]).toEqual([4, 3, 4]);
  });
});
