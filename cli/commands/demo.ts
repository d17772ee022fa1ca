import { cpSync, mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { identityVariables, userGit } from "../../activities/git/git.ts";
import { requireRepository } from "../../activities/git/repository.ts";
import { packageRoot } from "../../activities/installation.ts";
import { say, streamFor } from "../output.ts";
import { settingsFor, startRun } from "../start.ts";

export async function demo(options: { agent?: string; json?: boolean }): Promise<void> {
  const root = mkdtempSync(join(tmpdir(), "loopforge-demo-"));
  cpSync(join(packageRoot, "examples", "demo"), root, { recursive: true });
  const env = {
    ...identityVariables({ name: "Demo", email: "demo@localhost" }, Date.now()),
    GIT_CONFIG_GLOBAL: "/dev/null",
  };
  for (const args of [
    ["init", "-q", "-b", "main"],
    ["add", "-A"],
    ["commit", "-q", "-m", "Add a median that is wrong"],
  ])
    await userGit(root, args, { env });
  const who = options.agent
    ? `The agent is ${options.agent}, and it is billed to you.`
    : "The agent is a scripted stand-in, not a model: it lies, then cheats, then does the work.\nAll else is real: Temporal, the sandbox, git and the checks.";
  say(streamFor(options), `A throwaway repository with a failing test is in ${root}`, who, "");
  process.env.PATH = `${process.env.PATH}:${dirname(process.execPath)}`;
  const location = await requireRepository(root);
  const flags = { json: options.json, agent: options.agent ? [options.agent] : undefined };
  await startRun(
    { location, kind: "loop", objective: "Make the failing test pass", settings: settingsFor(location, {}, flags) },
    flags,
  );
}
