import { randomUUID } from "node:crypto";
import { existsSync, readdirSync, realpathSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import type { Artifact } from "../../schemas/primitives.ts";
import { UserError } from "../../schemas/user-error.ts";
import { type Capture, Layout, type VisualSettings } from "../../schemas/visual.ts";
import { logLines } from "../checks/excerpt.ts";
import { keepContent, keepFile, logPath } from "../evidence/artifacts.ts";
import type { Run } from "../evidence/run.ts";
import { digestOf } from "../evidence/signing.ts";
import { makeFolder, readUntrusted, removeFolder } from "../files.ts";
import { compare } from "../git/trees.ts";
import { packageRoot } from "../installation.ts";
import type { Job } from "../job.ts";
import { programsOnPath } from "../programs.ts";
import { confinementOf } from "../sandbox/confinement.ts";
import { shareOf } from "../sandbox/kind.ts";
import type { SandboxRequest } from "../sandbox/request.ts";
import { runSandboxed } from "../sandbox/sandbox.ts";
import { withCheckout } from "../workspace/checkouts.ts";
import { objectsShare } from "../workspace/clone.ts";
import { dependenciesOf } from "../workspace/dependencies.ts";
import type { CaptureNotes, CaptureOrder } from "./browser.ts";
import { isBlank } from "./pixels.ts";

const BROWSERS = ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable"];
const MAC_BROWSER = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome";
const CAPTURE_LIMIT_MS = 15 * 60_000;
const MAX_FILE_BYTES = 64 * 2 ** 20;

export interface Shot extends Capture {
  notes: CaptureNotes;
}

/** Captures every state of one commit, or says why that failed. Whatever is missing, blank or unstable fails. */
export async function captureStates(
  run: Run,
  job: Job,
  settings: VisualSettings,
  commit: string,
  label: string,
): Promise<{ shots: Shot[] } | { flaw: string }> {
  job.progress(`capturing the pages ${label}`);
  const { tree } = await compare(run, run.contract.repository.baseline, commit);
  const folders = (settings.capture ? [0, 1] : [0]).map(() => makeFolder(join(run.work, ".captures", randomUUID())));
  try {
    for (const folder of folders) {
      const failure = await runCapture(run, job, settings, commit, folder);
      if (failure) return { flaw: `The capture failed: ${logLines(run, failure).slice(-4).join(" ").slice(-400)}` };
    }
    const [read, again = read] = folders.map(
      (folder) => (name: string) => readUntrusted(join(folder, name), MAX_FILE_BYTES),
    ) as [(name: string) => Buffer | null];
    const fonts = existsSync("/usr/share/fonts") ? readdirSync("/usr/share/fonts", { recursive: true }).sort() : [];
    const environment = digestOf([
      read("environment.txt")?.toString() ?? "",
      fonts,
      process.platform,
      process.arch,
      settings.states,
    ]);
    const shots: Shot[] = [];
    for (const { name } of settings.states) {
      const [image, layout, noted] = [
        read(`${name}.png`),
        read(`${name}.json`),
        settings.serve ? read(`${name}.notes.json`) : null,
      ];
      const notes: CaptureNotes = noted
        ? JSON.parse(noted.toString())
        : { status: 200, errors: [], stable: again(`${name}.png`)?.equals(image ?? Buffer.alloc(0)) ?? false };
      const blank = image && (await isBlank(image).catch(() => null));
      if (!image || blank === null) return { flaw: `The state ${name} has no capture, or it is not a PNG image.` };
      if (blank && notes.status < 400) return { flaw: `The capture of the state ${name} is blank.` };
      if (!notes.stable)
        return { flaw: `The state ${name} is unstable: two captures of it differ. Mask what changes by itself.` };
      const nodes = layout && parsedLayout(layout);
      if (layout && !nodes) return { flaw: `The layout file ${name}.json is not in the documented format.` };
      shots.push({
        state: name,
        tree,
        environment,
        notes,
        image: keepContent(run, `${name}.${label}.png`, image),
        layout: nodes ? keepContent(run, `${name}.${label}.json`, nodes) : null,
      });
    }
    return { shots };
  } finally {
    await Promise.all(folders.map(removeFolder));
  }
}

function parsedLayout(file: Buffer): string | null {
  try {
    return JSON.stringify(Layout.parse(JSON.parse(new TextDecoder().decode(file))).nodes);
  } catch {
    return null;
  }
}

/** Gives the log if it failed. */
async function runCapture(
  run: Run,
  job: Job,
  settings: VisualSettings,
  commit: string,
  folder: string,
): Promise<Artifact | null> {
  const confinement = confinementOf(run);
  const output = shareOf(confinement, "captures", folder, "write");
  const program = settings.capture
    ? { argv: ["/bin/sh", "-c", settings.capture], shares: [] }
    : browserProgram(run, settings);
  const log = logPath(run, `${job.name}.capture-${randomUUID().slice(0, 8)}`);
  const layers = await dependenciesOf(run, job, commit);
  const { exitCode } = await withCheckout(run, commit, (dir) =>
    runSandboxed({
      ...program,
      confinement,
      job,
      tree: { dir, access: "throwaway" },
      layers,
      shares: [objectsShare(run), output, ...(program.shares ?? [])],
      env: {
        LOOPFORGE_CAPTURES: output.at,
        LOOPFORGE_STATES: settings.states.map(({ name }) => name).join(" "),
        TZ: "UTC",
        LANG: "C.UTF-8",
      },
      log,
      timeoutMs: CAPTURE_LIMIT_MS,
    }),
  );
  return exitCode === 0 ? null : keepFile(run, log);
}

function browserProgram(run: Run, settings: VisualSettings): Pick<SandboxRequest, "argv" | "shares" | "stdin"> {
  const found = [...BROWSERS.flatMap((name) => programsOnPath(name, `${run.env.PATH}:/usr/bin`)), MAC_BROWSER].find(
    (path) => existsSync(path),
  );
  if (!found)
    throw new UserError(
      "The visual gate needs Chromium, and there is none on PATH.",
      "Install your system's `chromium` package.",
    );
  const confinement = confinementOf(run);
  const program = shareOf(confinement, "browser.mjs", join(packageRoot, "dist", "browser.mjs"), "read");
  const library = shareOf(
    confinement,
    "playwright-core",
    dirname(createRequire(import.meta.url).resolve("playwright-core/package.json")),
    "read",
  );
  const order: CaptureOrder = { settings, chromium: realpathSync(found), playwright: library.at };
  return { argv: [process.execPath, program.at], shares: [program, library], stdin: JSON.stringify(order) };
}
