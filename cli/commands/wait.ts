import { withConnection } from "../connect.ts";
import { followRun } from "../follow.ts";
import { whichRun } from "../which-run.ts";

export async function wait(given: string | undefined, options: { json?: boolean }): Promise<void> {
  const id = await whichRun(given);
  await withConnection((connection) => followRun(connection, id, options, Date.now()));
}
