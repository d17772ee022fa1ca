// A program of its own, which runs inside the sandbox: it starts the app and photographs each state in Chromium.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import type { Browser, Page } from "playwright-core";
import type { VisualSettings, VisualState } from "../../schemas/visual.ts";
import { readLayout } from "./layout-script.ts";

export interface CaptureOrder {
  settings: VisualSettings;
  chromium: string;
  playwright: string;
}

/** What `STATE.notes.json` holds. */
export interface CaptureNotes {
  status: number;
  errors: string[];
  stable: boolean;
}

const START_LIMIT_MS = 120_000;
const STEP_LIMIT_MS = 10_000;
const MAX_HEIGHT = 12_000;
const STILL =
  "*, *::before, *::after { transition: none !important; caret-color: transparent !important; scroll-behavior: auto !important }";

const folder = process.env.LOOPFORGE_CAPTURES ?? "";
const { settings, chromium, playwright }: CaptureOrder = JSON.parse(readFileSync(0, "utf8"));
const port = await freePort();
const app = spawn("/bin/sh", ["-c", settings.serve ?? ""], {
  env: { ...process.env, PORT: `${port}`, LOOPFORGE_CAPTURES: "" },
  stdio: ["ignore", "inherit", "inherit"],
});
const library: typeof import("playwright-core") = createRequire(import.meta.url)(playwright);
const args = [
  "--font-render-hinting=none",
  "--disable-lcd-text",
  "--force-color-profile=srgb",
  "--disable-gpu",
  "--disable-partial-raster",
  "--no-proxy-server",
];
try {
  const [browser, origin] = await Promise.all([library.chromium.launch({ executablePath: chromium, args }), served()]);
  const files: [string, string | Buffer][] = [["environment.txt", browser.version()]];
  for (const state of settings.states) files.push(...(await photograph(browser, origin, state)));
  for (const [name, content] of files) writeFileSync(join(folder, name), content, { flag: "wx" });
  process.exit(0);
} catch (error) {
  console.error((error as Error).message);
  process.exit(1);
}

/** Loads the state twice. It is stable if the two come to look the same. */
async function photograph(browser: Browser, origin: string, state: VisualState): Promise<[string, string | Buffer][]> {
  const [first, second] = await Promise.all([visit(browser, origin, state), visit(browser, origin, state)]);
  const shootBoth = (): Promise<[Buffer, Buffer]> => Promise.all([shoot(first.page, state), shoot(second.page, state)]);
  let [image, other] = await shootBoth();
  for (let tries = 0; tries < 4 && !image.equals(other); tries++)
    [image, other] = await delay(100 * 2 ** tries).then(shootBoth);
  const nodes = await first.page.evaluate(
    `JSON.stringify((${readLayout})(${JSON.stringify({ allow: settings.allow, mask: state.mask })}))`,
  );
  await Promise.all([first.page.close(), second.page.close()]);
  const notes: CaptureNotes = { status: first.status, errors: first.errors, stable: image.equals(other) };
  return [
    [`${state.name}.png`, image],
    [`${state.name}.json`, `{"nodes":${nodes}}`],
    [`${state.name}.notes.json`, JSON.stringify(notes)],
  ];
}

async function visit(
  browser: Browser,
  origin: string,
  state: VisualState,
): Promise<{ page: Page; status: number; errors: string[] }> {
  const [width = 0, height = 0] = state.viewport.split("x").map(Number);
  const pinned = {
    deviceScaleFactor: 1,
    locale: "en-US",
    timezoneId: "UTC",
    reducedMotion: "reduce",
    serviceWorkers: "block",
  } as const;
  const page = await browser.newPage({ ...pinned, viewport: { width, height }, colorScheme: state.colorScheme });
  const [errors, loading] = [[] as string[], new Set<object>()];
  page.on("pageerror", ({ message }) => errors.push(message.slice(0, 200))).setDefaultTimeout(STEP_LIMIT_MS);
  page
    .on("request", (request) => loading.add(request))
    .on("requestfinished", (request) => loading.delete(request))
    .on("requestfailed", (request) => loading.delete(request));
  await page.clock.setFixedTime("2030-01-15T12:00:00Z");
  const response = await page.goto(`${origin}${state.path}`, { timeout: 6 * STEP_LIMIT_MS });
  for (const step of state.steps) {
    if ("click" in step) await page.locator(step.click).first().click();
    else if ("fill" in step) await page.locator(step.fill).first().fill(step.with);
    else await (typeof step.wait === "number" ? delay(step.wait) : page.locator(step.wait).first().waitFor());
  }
  // A page may still be fetching its data. One that keeps a request open for good is not waited for.
  for (let waits = 0; waits === 0 || (loading.size > 0 && waits < 100); waits++) await delay(30);
  return { page, status: response?.status() ?? 0, errors };
}

async function shoot(page: Page, { mask }: VisualState): Promise<Buffer> {
  const clip = await page.evaluate(async (most) => {
    await document.fonts.ready;
    return {
      x: 0,
      y: 0,
      width: document.documentElement.scrollWidth,
      height: Math.min(most, document.documentElement.scrollHeight),
    };
  }, MAX_HEIGHT);
  return page.screenshot({
    fullPage: true,
    clip,
    animations: "disabled",
    style: STILL,
    mask: mask.map((selector) => page.locator(selector)),
  });
}

async function served(): Promise<string> {
  for (
    const began = Date.now();
    Date.now() - began < START_LIMIT_MS;
    await delay(Math.min(25 + (Date.now() - began) / 20, 500))
  ) {
    for (const origin of [`http://127.0.0.1:${port}`, `http://[::1]:${port}`])
      if (await fetch(origin, { redirect: "manual" }).catch(() => null)) return origin;
    if (app.exitCode) throw new Error(`\`serve\` exited with ${app.exitCode}.`);
  }
  throw new Error("`serve` did not answer on $PORT in time.");
}

async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port: free } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return free;
}
