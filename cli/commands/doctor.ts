import { accessSync, constants } from "node:fs";
import { billingOf, installedAgents } from "../../activities/agents/registry.ts";
import { makeFolder } from "../../activities/files.ts";
import { inspectRepository, locateRepository } from "../../activities/git/repository.ts";
import { requireFilters } from "../../activities/git/store.ts";
import { ensureTool, findTool } from "../../activities/host/tools.ts";
import { home, onCluster } from "../../activities/installation.ts";
import { lessonsPath } from "../../activities/memory/lessons.ts";
import { outputOf } from "../../activities/programs.ts";
import { requireSandbox, sandboxKind } from "../../activities/sandbox/kind.ts";
import { rolesOf } from "../../activities/settings/agents.ts";
import { readSettings } from "../../activities/settings/files.ts";
import type { Settings } from "../../schemas/settings.ts";
import { UserError } from "../../schemas/user-error.ts";
import { isServiceUp } from "../../workers/local-service.ts";
import { withConnection } from "../connect.ts";
import { printJson, say, streamFor } from "../output.ts";

export async function doctor(options: { json?: boolean }): Promise<void> {
  const progress = (line: string): void => say(process.stderr, line);
  let settings: Settings = {};
  const examinations: Record<string, () => Promise<string>> = {
    node: async () => process.version,
    async home() {
      accessSync(makeFolder(home()), constants.W_OK);
      return home();
    },
    async repository() {
      const location = await locateRepository();
      if (!location) return "none here; run LoopForge inside one";
      settings = readSettings(location.path);
      await requireFilters(await inspectRepository(location));
      return `${location.path}; its lessons are in ${lessonsPath(location.key)}`;
    },
    async temporal() {
      if (onCluster())
        return withConnection(async () => (await import("../fleet.ts")).catchUp("none")).then(
          () => `${process.env.TEMPORAL_ADDRESS}, and the hub answers`,
        );
      const path = await ensureTool("temporal", progress);
      const server = /Server [\d.]+/.exec((await outputOf(path, ["--version"])).toString())?.[0];
      return `${path} (${server}); the local service is ${isServiceUp() ? "up" : "down, and starts on demand"}`;
    },
    async sandbox() {
      await requireSandbox(settings.sandbox ?? "auto", progress);
      const kind = sandboxKind(settings.sandbox ?? "auto");
      return kind === "bubblewrap" && !(await findTool("socat"))
        ? `${kind}; with socat on PATH, each turn would start sooner`
        : kind;
    },
    async agent() {
      const { makers } = rolesOf(settings, "loop", process.env);
      const missing = makers.find(({ use }) => use !== "command" && !installedAgents().includes(use));
      if (missing) throw new UserError(`${missing.use} is not on PATH.`, "Install it, or set another `agent`.");
      return makers
        .map((agent) =>
          agent.command === null
            ? `${agent.use}, which bills ${billingOf(agent, process.env as Record<string, string>)}`
            : "a command",
        )
        .join("; ");
    },
  };
  const results: { name: string; ok: boolean; detail: string; fix?: string }[] = [];
  for (const [name, examine] of Object.entries(examinations)) {
    const result = await examine().then(
      (detail) => ({ ok: true, detail, fix: undefined }),
      ({ message, fix }: UserError) => ({ ok: false, detail: message, fix }),
    );
    results.push({ name, ...result });
    say(
      streamFor(options),
      `${result.ok ? "ok    " : "FAILED"}  ${name.padEnd(10)}  ${result.detail}`,
      ...(result.fix ? [`        fix: ${result.fix}`] : []),
    );
  }
  if (options.json) printJson(results);
  process.exitCode = results.every(({ ok }) => ok) ? 0 : 2;
}
