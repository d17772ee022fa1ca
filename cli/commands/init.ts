import { writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { stringify } from "yaml";
import { installedAgents } from "../../activities/agents/registry.ts";
import { createKey } from "../../activities/evidence/signing.ts";
import { readIfPresent } from "../../activities/files.ts";
import { userGit } from "../../activities/git/git.ts";
import { requireRepository } from "../../activities/git/repository.ts";
import { presetsFor, proposeChecks } from "../../activities/presets/presets.ts";
import { SETTINGS_FILE, settingsPath } from "../../activities/settings/files.ts";
import { choose } from "../../activities/workspace/manifests.ts";
import { UserError } from "../../schemas/user-error.ts";
import { printJson, say, streamFor } from "../output.ts";

export async function init(options: { key?: string; json?: boolean }): Promise<void> {
  const stream = streamFor(options);
  if (options.key) {
    if (!createKey(resolve(options.key)))
      throw new UserError(
        `${options.key} exists already.`,
        "Name another file. Replacing a key makes its runs unverifiable.",
      );
    say(stream, `Wrote ${options.key}. Copy it to every machine of the fleet, and name it in LOOPFORGE_KEY.`);
    return options.json ? printJson({ path: resolve(options.key) }) : undefined;
  }
  const { path: root } = await requireRepository();
  const existing = settingsPath(root);
  const path = existing ?? join(root, SETTINGS_FILE);
  const text = await proposal(root);
  if (!existing) writeFileSync(path, text, { flag: "wx" });
  say(
    stream,
    existing
      ? `${path} exists already, and is left as it is. For comparison, the manifests suggest:`
      : `Wrote ${path}:`,
    "",
    text,
    'Next: loopforge run "objective"',
  );
  if (options.json) printJson({ path, written: !existing });
}

async function proposal(root: string): Promise<string> {
  const paths = (await userGit(root, ["ls-files", "-z", "--cached", "--others", "--exclude-standard"])).split("\0");
  const presets = presetsFor(paths);
  const read = async (path: string): Promise<string | null> => readIfPresent(join(root, path));
  const checks = await proposeChecks(presets, "", read);
  const setup = (await Promise.all(presets.map((preset) => choose(preset.setup, "", read))))
    .filter(Boolean)
    .join(" && ");
  const borrow = presets.flatMap((preset) => preset.borrow);
  const [agent] = installedAgents();
  const noted = (value: object): string => stringify(value, { lineWidth: 0 }).trimEnd().replace(/^/gm, "# ");
  return [
    `# LoopForge's settings. Every key is optional. The presets that apply: ${presets.map(({ name }) => name).join(", ")}.`,
    agent ? `agent: ${agent}` : noted({ agent: { command: "./my-agent" } }),
    "",
    "# `report: auto` gets a list of cases from the runner. Or declare `tap`, or `{ junit: reports/*.xml }`.",
    checks.length > 0
      ? stringify({ checks: checks.map((run) => ({ run, report: "auto" })) }).trimEnd()
      : noted({ checks: ["sh check.sh"] }),
    ...(borrow.length > 0 || setup
      ? ["", "# Dependencies. These are the defaults, and set-up runs only where there is nothing to borrow."]
      : []),
    ...(borrow.length > 0 ? [noted({ borrow })] : []),
    ...(setup ? [noted({ setup })] : []),
    "",
    "budget: { attempts: 10, time: 8h, cost: 20 }",
    "",
  ].join("\n");
}
