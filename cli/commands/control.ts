import { proveControl } from "../../activities/evidence/proof.ts";
import { loadRun } from "../../activities/evidence/run.ts";
import { readRecord } from "../../activities/report/record.ts";
import { readSummary } from "../../activities/report/summary.ts";
import { durationMs } from "../../activities/settings/text.ts";
import type { Control } from "../../schemas/decision.ts";
import { UserError } from "../../schemas/user-error.ts";
import { judgeControl } from "../../workflows/kernel/run/control.ts";
import { isEnding, isOpen } from "../../workflows/kernel/run/state.ts";
import { controlOf, sendControl, withConnection } from "../connect.ts";
import { printSummary } from "../outcome.ts";
import { printJson, say } from "../output.ts";
import { whichRun } from "../which-run.ts";

interface Options {
  json?: boolean;
  task?: string;
  token?: boolean;
  attempts?: number;
  time?: string;
  cost?: number;
  tokens?: number;
}

const MAX_STEER = 20_000;

export async function pause(given: string | undefined, options: Options): Promise<void> {
  await send(await whichRun(given), controlOf("pause"), options, true);
}

export async function resume(given: string | undefined, options: Options): Promise<void> {
  await send(await whichRun(given), controlOf("resume"), options, false);
}

export async function stop(given: string | undefined, options: Options): Promise<void> {
  const id = await whichRun(given);
  const { state } = readSummary(id);
  await (isEnding(state) && state !== "cleanup-failed"
    ? show(id, options)
    : send(id, controlOf("stop"), options, true));
}

export async function steer(first: string, second: string | undefined, options: Options): Promise<void> {
  const text = second ?? first;
  if (second === undefined && /^[0-9a-f]{8}$/.test(first))
    throw new UserError("A steer needs some text.", `Run \`loopforge steer ${first} "text"\`.`);
  if (text.length > MAX_STEER)
    throw new UserError(`A steer may have ${MAX_STEER} characters, and this has ${text.length}.`, "Shorten it.");
  await send(
    await whichRun(second === undefined ? undefined : first),
    controlOf("steer", { text, target: options.task ?? null }),
    options,
    false,
  );
}

export async function approve(given: string | undefined, options: Options): Promise<void> {
  const id = await whichRun(given);
  const { attempts = 0, time, cost = 0, tokens = 0 } = options;
  const budget = { attempts, timeMs: durationMs(time ?? "") || 0, costUsd: cost, tokens };
  if (!(cost >= 0 && cost < Infinity) || (time && !budget.timeMs))
    throw new UserError("That is not an amount of budget.", "Write it as --cost 5 or --time 2h.");
  const more = Object.values(budget).some(Boolean);
  await send(id, controlOf("approve", { ...(more ? { budget } : answering(id, options.task)) }), options, false);
}

export async function reject(given: string | undefined, options: Options): Promise<void> {
  const id = await whichRun(given);
  const { state, questions } = readSummary(id);
  const alone = state === "waiting" && questions.length === 1;
  await send(id, controlOf("reject", answering(id, options.task)), options, alone);
}

/** An answer names its question, and so the exact candidate. */
function answering(id: string, target: string | undefined): Partial<Control> {
  const { questions, state } = readSummary(id);
  const open = questions.filter(
    ({ task, kind }) => !target || task === target || task?.split("+")[0] === target || kind === "pick",
  );
  if (open.length > 1)
    throw new UserError(
      `${open.length} questions are open.`,
      `Name one with --task: ${open.map(({ task }) => task ?? "run").join(", ")}.`,
    );
  if (!open[0])
    throw new UserError(
      `Run ${id} is ${state}, and has no open question${target ? ` for ${target}` : ""}.`,
      "To give a run more budget, pass --attempts, --time, --cost or --tokens to `approve`.",
    );
  return { question: open[0].id, target: target ?? null };
}

async function send(id: string, control: Control, options: Options, settles: boolean): Promise<void> {
  loadRun(id);
  const { state } = readRecord(id);
  const verdict = isOpen(state) ? judgeControl(state, control) : null;
  if (verdict?.type === "control-refused") throw new UserError(verdict.reason, `See \`loopforge status ${id}\`.`);
  if (options.token)
    return options.json
      ? printJson({ token: proveControl(id, control) })
      : say(process.stdout, proveControl(id, control));
  await withConnection((connection) => sendControl(connection, id, control, settles));
  show(id, options);
}

function show(id: string, options: Options): void {
  const summary = readSummary(id);
  if (options.json) printJson(summary);
  else printSummary(process.stdout, summary);
  if (summary.state === "cleanup-failed") process.exitCode = 1;
}
