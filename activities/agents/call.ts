import { randomUUID } from "node:crypto";
import { copyFileSync, existsSync, mkdtempSync, readFileSync, realpathSync, rmSync, statSync } from "node:fs";
import { basename, isAbsolute, join } from "node:path";
import type { Agent } from "../../schemas/contract.ts";
import type { Spend } from "../../schemas/decision.ts";
import type { AgentCall } from "../../schemas/observation.ts";
import type { Artifact } from "../../schemas/primitives.ts";
import { UserError } from "../../schemas/user-error.ts";
import { scriptsOf } from "../checks/commands.ts";
import { artifactPath, keepFile, logPath } from "../evidence/artifacts.ts";
import type { Run } from "../evidence/run.ts";
import { sha256 } from "../evidence/signing.ts";
import type { Job } from "../job.ts";
import { confinementOf, isWithin } from "../sandbox/confinement.ts";
import { shareOf } from "../sandbox/kind.ts";
import type { SandboxRequest, SandboxResult, Share } from "../sandbox/request.ts";
import { runSandboxed } from "../sandbox/sandbox.ts";
import { objectsShare } from "../workspace/clone.ts";
import type { Transcript } from "./adapter.ts";
import { type Conversation, cliConversation, commandConversation, type OnTool } from "./conversation.ts";
import type { Challenge } from "./envelope.ts";
import { adapterOf } from "./registry.ts";

export interface CallRequest extends Challenge, Pick<SandboxRequest, "tree" | "layers" | "shares" | "env" | "network"> {
  agent: Agent;
  role: "maker" | "reviewer" | "planner" | "triage";
  task: string;
  attempt: number;
  prompt: string;
  images: Artifact[];
  limit: Spend;
  onTool?: OnTool;
}

const MAX_CLAIM = 2_000;

/** One call of an agent in a fresh context. Its exit code proves nothing, and its reply is a claim. */
export async function callAgent(run: Run, job: Job, request: CallRequest): Promise<{ call: AgentCall; reply: string }> {
  const { agent, limit, images } = request;
  const confinement = confinementOf(run);
  const { turnMs, idleMs } = run.contract.timeouts;
  const adapter = adapterOf(agent);
  const attachments = shareOf(confinement, "attachments", mkdtempSync("/tmp/loopforge-images-"), "read");
  for (const image of images) copyFileSync(artifactPath(run, image), join(attachments.path, imageName(image)));
  const pictures = images.map((image) => ({
    path: join(attachments.at, imageName(image)),
    base64: () => readFileSync(join(attachments.path, imageName(image)), "base64"),
  }));
  const log = logPath(run, `${job.name}.${request.role}-${randomUUID().slice(0, 8)}`);
  let conversation: Conversation | undefined;
  try {
    conversation = adapter
      ? await cliConversation(run, job, adapter, request, pictures)
      : commandConversation(job, request);
    const { sandbox, transcript } = conversation;
    const network = [...(request.network ?? []), ...(sandbox.network ?? [])];
    const result = await runSandboxed({
      ...sandbox,
      confinement,
      job,
      tree: request.tree,
      layers: request.layers,
      shares: [
        objectsShare(run),
        attachments,
        ...programShares(run, agent),
        ...(request.shares ?? []),
        ...(sandbox.shares ?? []),
      ],
      env: {
        LOOPFORGE_ROLE: request.role,
        LOOPFORGE_TASK: request.task,
        LOOPFORGE_ATTEMPT: `${request.attempt}`,
        LOOPFORGE_NONCE: request.nonce,
        LOOPFORGE_SUBJECT: request.subject,
        LOOPFORGE_ATTACHMENTS: attachments.at,
        ...request.env,
        ...sandbox.env,
      },
      network,
      log,
      timeoutMs: Math.min(turnMs, limit.timeMs),
      idleMs,
    });
    if (adapter && result.exitCode === 127)
      throw new UserError(
        `${agent.use} could not be started inside the sandbox.`,
        `Install it with \`${adapter.install}\`, and see ${log}.`,
      );
    const ending = endingOf(result, transcript, adapter !== null);
    const models = adapter ? [...transcript.models] : [sha256(agent.command ?? "").slice(0, 16)];
    const call: AgentCall = {
      lineage: {
        agent: agent.use,
        provider: adapter?.provider(agent, run.env) ?? "command",
        models: (models.length > 0 ? models : agent.model ? [agent.model] : []).slice(0, 5),
        context: transcript.session ?? request.nonce,
      },
      ending,
      trouble:
        ending === "login"
          ? `The login of ${agent.use} was refused. ${adapter?.loginHelp}`
          : troubleOf(ending, result, request.role),
      resetAt: transcript.resetAt,
      inputTokens: transcript.inputTokens,
      outputTokens: transcript.outputTokens,
      costUsd: transcript.costUsd,
      activeMs: result.activeMs,
      claim: (transcript.reply || transcript.error || "").trim().slice(-MAX_CLAIM).toWellFormed(),
      refusedHosts: result.refusedHosts.filter((host) => !adapter?.telemetry.test(host)),
      attached: images
        .filter((_, index) => !adapter || adapter.attaches || transcript.opened.includes(pictures[index]?.path ?? ""))
        .map(({ digest }) => digest),
      log: await keepFile(run, log),
    };
    return { call, reply: ending === "replied" ? transcript.reply : "" };
  } finally {
    await conversation?.close();
    rmSync(attachments.path, { recursive: true, force: true });
  }
}

export function imageName({ path }: Artifact): string {
  return basename(path).replace(/^\w{16}-/, "");
}

/** A script outside the repository that an agent's or a server's command executes is shown, alone and read-only. */
function programShares(run: Run, { command }: Agent): Share[] {
  const { presets, repository, mcp } = run.contract;
  const { masked } = confinementOf(run);
  const commands = [command ?? "", ...mcp.map((server) => [server.command, ...server.args].join(" "))];
  return commands
    .flatMap((each) => scriptsOf(each, repository.subfolder, presets))
    .filter(
      ({ path }) =>
        isAbsolute(path) && !/^\/(usr|s?bin|dev|proc)\//.test(path) && existsSync(path) && statSync(path).isFile(),
    )
    .filter(({ path }) => ![repository.path, ...masked].some((hidden) => isWithin(realpathSync(path), hidden)))
    .map(({ path }) => ({ path, at: path, access: "read" }));
}

function endingOf({ ending, exitCode }: SandboxResult, transcript: Transcript, isCli: boolean): AgentCall["ending"] {
  if (transcript.ending) return transcript.ending;
  if (ending === "timeout" || ending === "idle") return ending;
  return !isCli && exitCode === 0 ? "replied" : "failed";
}

function troubleOf(ending: AgentCall["ending"], { exitCode, activeMs }: SandboxResult, role: string): string | null {
  if (ending === "timeout") return `The ${role} ran out of time after ${Math.round(activeMs / 1000)} s.`;
  if (ending === "idle") return `The ${role} fell silent, and was ended.`;
  return ending === "failed" ? `The ${role} ended with an error${exitCode ? ` (exit code ${exitCode})` : ""}.` : null;
}
