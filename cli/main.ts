#!/usr/bin/env node
import { CommanderError } from "commander";
import type { UserError } from "../schemas/user-error.ts";
import { createProgram } from "./commands.ts";
import { plain } from "./output.ts";

const BAD_INPUT = 2;
const UNFORESEEN = "Run `loopforge doctor`. If it finds nothing, this is a bug: LOOPFORGE_DEBUG=1 shows where.";

// `loopforge logs | head` closes the pipe early.
process.stdout.on("error", () => process.exit(0));
process.stderr.on("error", () => {});

try {
  await createProgram().parseAsync();
} catch (error) {
  process.exitCode = report(error as Error);
}

/** The one place that errors are printed. */
function report(error: Error): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : BAD_INPUT;
  const { message: cause, fix = UNFORESEEN } = error as Partial<UserError> & Error;
  process.stderr.write(`error: ${plain(cause)}\n  fix: ${plain(fix)}\n`);
  if (process.env.LOOPFORGE_DEBUG) process.stderr.write(`${error.stack}\n`);
  if (process.argv.includes("--json")) process.stdout.write(`${JSON.stringify({ error: cause, fix })}\n`);
  return "exitCode" in error ? Number(error.exitCode) : BAD_INPUT;
}
