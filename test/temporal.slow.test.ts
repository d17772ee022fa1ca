import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { Client, Connection } from "@temporalio/client";
import { historyToJSON } from "@temporalio/common/lib/proto-utils";
import { Worker } from "@temporalio/worker";
import { chromium } from "playwright-core";
import { afterAll, expect, test } from "vitest";
import { FIX, finding, maker, PLAIN, reviewer } from "./support/scripts.ts";
import { marker, sleepers, until, World } from "./support/world.ts";

const world = new World({ LOOPFORGE_IDLE_MS: "600000" });
afterAll(() => world.close());
const workflowBundle = { codePath: "dist/workflows.cjs" };

async function temporal() {
  const connection = await Connection.connect({ address: world.service().address });
  world.defer(() => connection.close());
  return new Client({ connection });
}

async function working() {
  const mark = marker();
  const repo = world.repo(PLAIN, { agent: maker(`sleep ${mark}`) });
  const { id } = await repo.run("--detach");
  await until(() => sleepers(mark).length > 0);
  return { repo, mark, workflowId: `make-the-check-pass-${id}` };
}

test("a browser finds, queries, approves and cancels runs in Temporal's web UI", async () => {
  const repo = world.repo(PLAIN, { agent: maker(FIX), reviewer: reviewer(finding("CONFIRMED")) });
  const { id } = await repo.run();
  const browser = await chromium.launch({ executablePath: "/usr/bin/chromium" });
  world.defer(() => browser.close());
  const page = await browser.newPage({ viewport: { width: 1500, height: 1000 } });
  await page.route(/^(?!http:\/\/127\.0\.0\.1)/, (route) => route.abort());
  await page.goto(`${(await repo.json("ui")).url}?query=${encodeURIComponent('LoopForgeState="waiting"')}`);
  await page.getByRole("link", { name: `make-the-check-pass-${id}`, exact: true }).click();
  await page.getByTestId("queries-tab").click();
  await page.getByTestId("query-select-button").click();
  await page.getByRole("option", { name: "status", exact: true }).click();
  await page.getByRole("button", { name: "Run Query" }).click();
  await page.getByText('"waiting"').first().waitFor();

  await page.getByRole("button", { name: "More Actions" }).click();
  await page.getByRole("menuitem", { name: "Send a Signal" }).click();
  await page.locator("dialog[open]").getByTestId("signal-select-button").click();
  await page.getByRole("option", { name: "approve", exact: true }).click();
  await page.locator("dialog[open] .cm-content").fill(JSON.stringify((await repo.json("approve", "--token")).token));
  await page.locator("dialog[open]").getByTestId("confirm-modal-button").click();
  await until(async () => (await repo.json("status")).state === "completed");

  const other = await working();
  await page.goto((await other.repo.json("ui", other.workflowId.slice(-8))).url);
  await page.getByRole("button", { name: "Request Cancellation" }).click();
  await page.locator("dialog[open]").getByTestId("confirm-modal-button").click();
  expect([(await other.repo.json("wait")).state, sleepers(other.mark)]).toEqual(["stopped", []]);
});

test("rule: an approval needs its proof, and a proof holds only for its own candidate", async () => {
  const repo = world.repo(PLAIN, { agent: maker(FIX, "touch src/more"), reviewer: reviewer(finding("CONFIRMED")) });
  const { id } = await repo.run();
  const handle = (await temporal()).workflow.getHandle(`make-the-check-pass-${id}`);
  const { token } = await repo.json("approve", "--token");
  await repo.cli("steer", id, "More");
  await repo.cli("wait");
  for (const proof of [undefined, "forged", `${token}x`, token]) await handle.signal("approve", proof);
  await until(async () => (await repo.events("control-refused")).length > 0);
  expect(await handle.query("status")).toMatchObject({ state: "waiting", branch: null });
  await handle.signal("pause");
  await until(async () => (await repo.json("status")).state === "paused");
  await repo.cli("stop");
});

test.for(["", ".main"])("terminating the workflow run%s leaves no orphan", async (suffix) => {
  const { repo, mark, workflowId } = await working();
  await (await temporal()).workflow.getHandle(`${workflowId}${suffix}`).terminate();
  expect([(await repo.json("wait")).code, sleepers(mark)]).toEqual([1, []]);
});

test("a long run continues as new, so its history stays bounded", async () => {
  const repo = world.repo(
    { "check.sh": 'n=$(ls out | wc -l); [ $n -ge 100 ] || { echo "FAIL part $n"; exit 1; }' },
    { agent: maker("mkdir -p out; touch out/$LOOPFORGE_ATTEMPT") },
  );
  const { id, attempts } = await repo.run("--attempts", "100");
  const { events } = await (await temporal()).workflow.getHandle(`make-the-check-pass-${id}.main`).fetchHistory();
  expect([
    attempts,
    Boolean(events![0].workflowExecutionStartedEventAttributes!.continuedExecutionRunId),
    events!.length < 1_100,
  ]).toEqual([100, true, true]);
});

// After a change to the workflows or the kernel, raise ENGINE_VERSION and run this with RECORD=1.
test("recorded histories replay", async () => {
  if (process.env.RECORD) {
    const { id } = await world.repo(PLAIN, { agent: maker("true", FIX), reviewer: reviewer() }).run();
    for (const [name, suffix] of [
      ["run", ""],
      ["task", ".main"],
    ]) {
      const history = await (await temporal()).workflow.getHandle(`make-the-check-pass-${id}${suffix}`).fetchHistory();
      const neutral = JSON.stringify(JSON.parse(historyToJSON(history)), (key, value) =>
        /^(identity|normalName)$/.test(key) || (key === "name" && /@/.test(value)) ? "worker" : value,
      );
      writeFileSync(`test/recorded/${name}.json`, `${neutral}\n`);
    }
  }
  const files = readdirSync("test/recorded");
  expect(files).toHaveLength(2);
  for (const file of files) {
    const history = JSON.parse(readFileSync(`test/recorded/${file}`, "utf8"));
    await Worker.runReplayHistory(
      { workflowBundle },
      history,
      history.events[0].workflowExecutionStartedEventAttributes.workflowId,
    );
  }
});
