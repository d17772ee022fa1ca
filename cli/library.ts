// The `loopforge` import. Its types and their descriptions are in library.d.ts.
import { requireRepository } from "../activities/git/repository.ts";
import { blankRecord, extend } from "../activities/report/record.ts";
import { readSummary, summarize } from "../activities/report/summary.ts";
import { validate } from "../activities/settings/document.ts";
import { mergeSettings, readSettings } from "../activities/settings/files.ts";
import { prepareRun } from "../activities/settings/prepare.ts";
import type * as Library from "../library.d.ts";
import { Settings } from "../schemas/settings.ts";
import { followJournal, withConnection } from "./connect.ts";
import { whichRun } from "./which-run.ts";

export const startRun: typeof Library.startRun = async ({ cwd, settings: given = {}, ...request }) => {
  const location = await requireRepository(cwd);
  const settings = mergeSettings(
    readSettings(location.path),
    validate(given, Settings, () => "settings"),
  );
  const { id } = await prepareRun({ ...request, location, kind: "loop", settings, env: process.env });
  await withConnection((connection) => connection.start(id));
  return readSummary(id);
};

export const watchRun: typeof Library.watchRun = async (given, { onChange, signal } = {}) => {
  const id = await whichRun(given);
  const record = blankRecord(id);
  const take = (entries: Parameters<typeof extend>[1]): boolean => {
    extend(record, entries);
    onChange?.(summarize(record));
    return record.state.shown;
  };
  await withConnection((connection) => followJournal(connection, id, take, signal));
  return readSummary(await whichRun(id));
};
