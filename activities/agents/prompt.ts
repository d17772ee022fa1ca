import { readFileSync } from "node:fs";
import { join } from "node:path";
import Mustache from "mustache";
import { packageRoot } from "../installation.ts";
import { memo } from "../memo.ts";

const templates = memo<string>(20);

/** Fills in `prompts/NAME.md`. Values go in as they are, and are never read as template. */
export function renderPrompt(name: string, view: object): string {
  const template = templates(name, () => readFileSync(join(packageRoot, "prompts", `${name}.md`), "utf8"));
  return Mustache.render(template, view, {}, { escape: String });
}
