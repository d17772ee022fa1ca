import { requireRepository } from "../../activities/git/repository.ts";
import { defaultLoopFile, readLoopFile } from "../../activities/settings/files.ts";
import { UserError } from "../../schemas/user-error.ts";
import { type StartOptions, settingsFor, startRun, withGitHub } from "../start.ts";

export async function run(given: string | undefined, options: StartOptions & { issue?: number }): Promise<void> {
  const location = await requireRepository();
  if (given !== undefined && options.file)
    throw new UserError("Both an objective and a loop file were given.", "Give one of them.");
  const file =
    options.file ?? (given === undefined && !options.issue ? defaultLoopFile([process.cwd(), location.path]) : null);
  if (given === undefined && !file && !options.issue) {
    throw new UserError(
      "There is no objective, and no loop.md or .claude/loop.md.",
      'Say what is to be done: loopforge run "Make the failing tests pass".',
    );
  }
  const loop = file ? readLoopFile(file) : { settings: {}, body: given ?? "" };
  const settings = settingsFor(location, loop.settings, options);
  const request = { location, kind: "loop", objective: loop.body, settings, file: file ?? undefined } as const;
  if (!options.issue) return void (await startRun(request, options));
  const { issueRequest } = await import("../../activities/connectors/issue.ts");
  const reporting = withGitHub(settings, false);
  await startRun(
    { ...request, settings: reporting, ...(await issueRequest(location, reporting, options.issue, loop.body)) },
    options,
  );
}
