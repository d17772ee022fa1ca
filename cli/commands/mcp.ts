import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import * as z from "zod";
import { loadRun } from "../../activities/evidence/run.ts";
import { requireRepository } from "../../activities/git/repository.ts";
import { accountOf } from "../../activities/report/account.ts";
import { markdownReport } from "../../activities/report/markdown.ts";
import { readSummary } from "../../activities/report/summary.ts";
import { readSettings } from "../../activities/settings/files.ts";
import { prepareRun } from "../../activities/settings/prepare.ts";
import manifest from "../../package.json" with { type: "json" };
import { UserError } from "../../schemas/user-error.ts";
import { controlOf, sendControl, withConnection } from "../connect.ts";
import { currentRuns, whichRun } from "../which-run.ts";

/** An interactive agent can start, inspect and stop this repository's runs. It has no way to approve, steer or set terms. */
export async function mcp(): Promise<void> {
  const location = await requireRepository();
  // Read once, so that an agent which can edit the file cannot widen the authority of the runs that it starts.
  const settings = readSettings(location.path);
  const server = new McpServer({ name: "loopforge", version: manifest.version });
  const tool = <Input extends z.ZodObject>(
    name: string,
    description: string,
    input: Input,
    act: (input: z.infer<Input>) => Promise<unknown>,
  ): void => {
    const call = async (given: z.infer<Input>): Promise<object> => {
      const answer = (value: unknown, isError: boolean): object => ({
        isError,
        content: [{ type: "text", text: typeof value === "string" ? value : JSON.stringify(value) }],
      });
      return act(given).then(
        (value) => answer(value, false),
        ({ message, fix = "" }) => answer(`${message} ${fix}`.trim(), true),
      );
    };
    server.registerTool(name, { description, inputSchema: input as never }, call as never);
  };
  const named = z.strictObject({ run: z.string().optional().describe("A run's id. Default: the latest") });
  const own = async (given: string | undefined, files: boolean): Promise<string> => {
    const id = await whichRun(given, files);
    if (readSummary(id).repository.key !== location.key)
      throw new UserError(`Run ${id} belongs to another repository.`, "");
    return id;
  };

  tool(
    "start_run",
    "Start an unattended run from HEAD, under the repository's settings.",
    z.strictObject({ objective: z.string() }),
    async ({ objective }) => {
      const { id } = await prepareRun({ location, kind: "loop", objective, settings, env: process.env });
      await withConnection((connection) => connection.start(id));
      return readSummary(id);
    },
  );
  tool("list_runs", "List this repository's latest runs.", z.strictObject({}), async () => {
    return (await currentRuns({ repository: location.key })).slice(0, 50);
  });
  tool("run_status", "Where a run stands. Only a person can answer its questions.", named, async ({ run }) =>
    readSummary(await own(run, false)),
  );
  tool(
    "run_diff",
    "A run's latest candidate, as a patch.",
    named,
    async ({ run }) => (await accountOf(loadRun(await own(run, true)))).diff,
  );
  tool("run_report", "A run's evidence, as Markdown.", named, async ({ run }) =>
    markdownReport(await accountOf(loadRun(await own(run, true)))),
  );
  tool("stop_run", "End a run for good.", named, async ({ run }) => {
    const id = await own(run, false);
    await withConnection((connection) => sendControl(connection, id, controlOf("stop"), true));
    return readSummary(id);
  });
  await server.connect(new StdioServerTransport());
}
