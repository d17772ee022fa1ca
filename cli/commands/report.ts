import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { loadRun, runDir } from "../../activities/evidence/run.ts";
import { accountOf } from "../../activities/report/account.ts";
import { markdownReport } from "../../activities/report/markdown.ts";
import { UserError } from "../../schemas/user-error.ts";
import { printJson, say, streamFor } from "../output.ts";
import { whichRun } from "../which-run.ts";

export async function report(
  given: string | undefined,
  options: { out?: string; markdown?: boolean; json?: boolean },
): Promise<void> {
  const id = await whichRun(given, true);
  const account = await accountOf(loadRun(id));
  const markdown = options.markdown || /\.(md|markdown)$/i.test(options.out ?? "");
  const content = markdown
    ? markdownReport(account)
    : (await import("../../activities/report/page.tsx")).htmlReport(account);
  if (markdown && !options.out)
    return options.json ? printJson({ markdown: content }) : say(process.stdout, content.trimEnd());
  const path = resolve(options.out ?? runDir(id, "report.html"));
  try {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content);
  } catch (error) {
    throw new UserError(`The report cannot be written: ${(error as Error).message}`, "Name another file with --out.");
  }
  say(streamFor(options), `The report is in ${path}`);
  if (options.json) printJson({ path });
}
