import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import type { Run } from "../evidence/run.ts";
import { makeFolder, removeFolder, replaceFile } from "../files.ts";
import { listTree, readText } from "../git/trees.ts";
import type { Job } from "../job.ts";
import { confinementOf } from "../sandbox/confinement.ts";
import { pickVariables } from "../sandbox/environment.ts";
import { shareOf } from "../sandbox/kind.ts";
import type { SandboxRequest } from "../sandbox/request.ts";
import type { Adapter, Invocation, Transcript } from "./adapter.ts";
import type { CallRequest } from "./call.ts";
import { openHook } from "./hook.ts";
import { adapterSecrets, lendLogins } from "./login.ts";
import { parseSettings } from "./user-settings.ts";

/** Is told of each tool call, and gives what the model is to hear with its result. */
export type OnTool = (use: { failed: boolean; edited: string | null }) => Promise<string | null>;

/** The part of a call that differs between a plain command and an agent CLI. */
export interface Conversation {
  sandbox: Pick<SandboxRequest, "argv" | "stdin" | "onOutput" | "env" | "shares" | "network" | "secrets">;
  transcript: Transcript;
  close(): Promise<void>;
}

/** Of a longer reply only the end is kept, which is then no envelope. */
const MAX_REPLY = 2 ** 20;
/** A CLI prints a tool's result and runs its hook at about the same moment. */
const EVENT_LAG_MS = 10;

export function commandConversation(job: Job, { agent, prompt }: Pick<CallRequest, "agent" | "prompt">): Conversation {
  const transcript = blankTranscript();
  const onOutput: SandboxRequest["onOutput"] = (lines, from) => {
    if (from === "stdout") transcript.reply += lines;
    if (transcript.reply.length > 2 * MAX_REPLY) transcript.reply = `…${lines.slice(-4_000)}`;
    job.progress(lines.slice(-400).trimEnd().split("\n").at(-1) ?? "");
    return undefined;
  };
  const env = {
    ...(agent.model ? { LOOPFORGE_MODEL: agent.model } : {}),
    ...(agent.effort ? { LOOPFORGE_EFFORT: agent.effort } : {}),
  };
  return {
    sandbox: { argv: ["/bin/sh", "-c", agent.command ?? ""], stdin: prompt, env, onOutput },
    transcript,
    close: async () => {},
  };
}

export async function cliConversation(
  run: Run,
  job: Job,
  adapter: Adapter,
  request: CallRequest,
  images: Invocation["images"],
): Promise<Conversation> {
  const { contract, env } = run;
  const { agent, prompt, limit, onTool } = request;
  const confinement = confinementOf(run);
  const transcript = blankTranscript();
  const cold = request.role !== "maker";
  const { projectFile } = adapter;
  const project =
    projectFile &&
    parseSettings(
      projectFile,
      await readText(run, (await listTree(run, contract.repository.baseline)).get(projectFile)),
    );
  const folder = shareOf(
    confinement,
    "agent",
    mkdtempSync(join(makeFolder(join(run.work, ".agents")), "call-")),
    "write",
  );
  // A socket's path may have only about 100 bytes.
  const control = shareOf(confinement, "control", mkdtempSync("/tmp/loopforge-hook-"), "write");
  const hook = onTool
    ? await openHook(control, async (input) => onTool(adapter.toolUse(input, await delay(EVENT_LAG_MS, transcript))))
    : null;
  const terms = {
    agent,
    env,
    prompt,
    cold,
    images,
    project,
    confined: contract.sandbox !== "none",
    costLeftUsd: limit.costUsd,
  };
  const command = adapter.command({
    ...terms,
    folder: folder.at,
    hook: hook?.command ?? null,
    mcp: cold ? [] : contract.mcp,
  });
  for (const [name, content] of Object.entries(command.files)) replaceFile(join(folder.path, name), content);
  const keepLogins = lendLogins(adapter, env, folder.path);
  const secrets = adapterSecrets(adapter, env);

  const onOutput: SandboxRequest["onOutput"] = (lines, from) => {
    for (const line of lines.split("\n")) {
      if (from === "stderr") adapter.readError?.(line, transcript);
      else if (line.startsWith("{")) readEvent(adapter, line, transcript);
    }
    job.progress(transcript.activity.slice(0, 300).replace(/\s+/g, " "));
    const spent =
      transcript.costUsd === null
        ? transcript.inputTokens + transcript.outputTokens > limit.tokens
        : transcript.costUsd > limit.costUsd;
    return transcript.ending !== null || spent ? "finished" : undefined;
  };
  return {
    sandbox: {
      argv: command.argv,
      stdin: command.stdin,
      env: { ...pickVariables(env, [...adapter.variables(env), ...adapter.keys(env)]), ...command.env },
      shares: [folder, control],
      network: adapter.hosts(env),
      secrets,
      onOutput,
    },
    transcript,
    async close() {
      hook?.close();
      keepLogins();
      await Promise.all([folder.path, control.path].map(removeFolder));
    },
  };
}

function readEvent(adapter: Adapter, line: string, transcript: Transcript): void {
  try {
    adapter.read(JSON.parse(line), transcript);
  } catch {
    // Not one of its events, or not in a shape that is known. The log has it.
  }
}

export function blankTranscript(): Transcript {
  const usage = { inputTokens: 0, outputTokens: 0, costUsd: null, resetAt: null };
  return {
    ...usage,
    reply: "",
    models: new Set(),
    session: null,
    ending: null,
    error: null,
    activity: "",
    lastToolFailed: false,
    opened: [],
  };
}
