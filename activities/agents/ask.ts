import type { ZodType } from "zod";
import type { AgentCall } from "../../schemas/observation.ts";
import { scriptsOf } from "../checks/commands.ts";
import type { Run } from "../evidence/run.ts";
import { compare, compose, listTree } from "../git/trees.ts";
import { matcher } from "../globs.ts";
import type { Job } from "../job.ts";
import { withCheckout } from "../workspace/checkouts.ts";
import { type CallRequest, callAgent } from "./call.ts";
import { type Challenge, challengeFor, parseEnvelope } from "./envelope.ts";
import { renderPrompt } from "./prompt.ts";

/** What some agent CLI loads from a repository by itself: instructions, hooks, plugins and variables. */
const isAgentFile = matcher([
  "**/{.claude,.codex,.gemini,.opencode,.agents,.cursor}/**",
  "**/{CLAUDE,CLAUDE.local,AGENTS,AGENTS.override,GEMINI,CONTEXT}.md",
  "**/{.mcp.json,opencode.json,opencode.jsonc,.env,.geminiignore}",
]);

interface Question<Value>
  extends Pick<CallRequest, "agent" | "role" | "task" | "attempt" | "images" | "limit" | "shares"> {
  /** The commit that it may read. */
  commit: string;
  view: object;
  schema: ZodType<Value>;
}

/** Asks a cold, read-only agent for one envelope. It sees the tree with nothing in it that could instruct it. */
export async function askAgent<Value extends Challenge>(
  run: Run,
  job: Job,
  question: Question<Value>,
): Promise<{ call: AgentCall } & ({ value: Value } | { invalid: string })> {
  const { commit, view, schema, ...request } = question;
  const { repository, presets, network } = run.contract;
  const [files, { changes }] = await Promise.all([
    listTree(run, repository.baseline),
    compare(run, repository.baseline, commit),
  ]);
  const own = scriptsOf(request.agent.command ?? "", repository.subfolder, presets).map(({ path }) => path);
  const hidden = [...new Set([...files.keys(), ...changes.map(({ path }) => path)])].filter(
    (path) => isAgentFile(path) && !own.includes(path),
  );
  // A reviewer that lives in the repository runs as the baseline has it.
  const restored = changes.filter(({ path }) => own.includes(path)).map(({ raw, before }) => ({ raw, entry: before }));
  const shown = await compose(run, commit, [
    ...hidden.map((path) => ({ raw: Buffer.from(path), entry: null })),
    ...restored,
  ]);
  const challenge = challengeFor([run.digest, request.role, request.task, commit]);
  const prompt = renderPrompt(request.role, { ...view, ...challenge });
  const granted = request.agent.use === "command" ? network : [];
  const { call, reply } = await withCheckout(run, shown, (dir) =>
    callAgent(run, job, { ...request, ...challenge, prompt, tree: { dir, access: "read" }, network: granted }),
  );
  return {
    call,
    ...(call.ending === "replied"
      ? parseEnvelope(reply, schema, challenge)
      : { invalid: call.trouble ?? "its provider refused the call" }),
  };
}
