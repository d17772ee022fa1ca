import { basename, isAbsolute, join, normalize } from "node:path";
import { parse } from "shell-quote";
import type { Preset } from "../../schemas/preset.ts";
import { parseManifest, type ReadFile, splitKey, valueAt } from "../workspace/manifests.ts";

// What a shell command executes, as far as its text tells.

export interface Script {
  /** From the repository's root, or absolute. */
  path: string;
  /** Its output goes to another command or a file, so it is what is tested, and not what decides. */
  observed: boolean;
  /** It is in the command's first step, so nothing could have built it. */
  first: boolean;
}

interface Step {
  words: string[];
  observed: boolean;
}

const WRAPPERS = /^(\w+=.*|env|exec|time|nice|timeout|command|if|then|else|do|while|!|\{|\d+[smh]?)$/s;
const MAX_SCRIPTS = 20;

/** The script files that `command` executes when started in `folder`. */
export function scriptsOf(command: string, folder: string, presets: Preset[]): Script[] {
  const interpreters = new Set(presets.flatMap((preset) => preset.interpreters));
  let cwd = folder;
  return stepsOf(command).flatMap(({ words: [program = "", ...args], observed }, index) => {
    const placed = (word: string): string => (isAbsolute(word) ? normalize(word) : join(cwd, word));
    if (program === "cd") cwd = placed(args[0] ?? "");
    const name = basename(program).replace(/(?<=\d)\.\d+$/, "");
    const options = args.slice(
      0,
      Math.max(
        0,
        args.findIndex((word) => !word.startsWith("-")),
      ),
    );
    if (interpreters.has(name) && name.endsWith("sh") && options.some((word) => /^-\w*c$/.test(word))) {
      return scriptsOf(args[options.length] ?? "", cwd, presets);
    }
    const inline = options.some(
      (word) => /^(-[cmp]|--eval|--test)$/.test(word) || (word === "-e" && !name.endsWith("sh")),
    );
    const script = interpreters.has(name) && !inline ? args[options.length] : undefined;
    const words = [...(program.includes("/") ? [program] : []), ...(script && !/^-|\$/.test(script) ? [script] : [])];
    return words.map((word) => ({ path: placed(word), observed, first: index === 0 }));
  });
}

export function programsOf(command: string): string[] {
  return stepsOf(command).flatMap(({ words }) => words[0] ?? []);
}

export function isOneStep(command: string): boolean {
  return !/[|&;<>()`#\n]/.test(command);
}

/** The command, then each manifest script that it reaches, and what goes before arguments that are meant for the last. */
export async function expandCommand(
  command: string,
  folder: string,
  presets: Preset[],
  read: ReadFile,
): Promise<{ texts: string[]; separator: string }> {
  const texts = [command];
  let separator = "";
  for (const text of texts) {
    for (const rule of presets.flatMap(({ scripts }) => scripts)) {
      const { file, key } = splitKey(rule.in);
      for (const { groups } of text.matchAll(new RegExp(rule.call, "g"))) {
        const scripts = valueAt(await parseManifest(file, await read(join(folder, file))), key ?? "");
        const script = (scripts as Record<string, unknown> | undefined)?.[groups?.name ?? ""];
        if (typeof script !== "string" || texts.includes(script) || texts.length >= MAX_SCRIPTS) continue;
        texts.push(script);
        separator = `${separator} ${rule.separator}`;
      }
    }
  }
  return { texts, separator };
}

function stepsOf(command: string): Step[] {
  const steps: Step[] = [{ words: [], observed: false }];
  let redirected = false;
  for (const token of tokensOf(command)) {
    const step = steps.at(-1) as Step;
    const op = typeof token === "object" && "op" in token ? token.op : null;
    if (typeof token === "string" && redirected) step.observed ||= !/^(\/dev\/null|\d)$/.test(token);
    else if (typeof token === "string" && (step.words.length > 0 || !WRAPPERS.test(token))) step.words.push(token);
    redirected = op === ">" || op === ">>" || op === ">&";
    if (op === "|") step.observed = true;
    if (op && /^(\|\|?|&&?|;;?|\(|\))$/.test(op))
      steps.push({ words: [], observed: op === "(" && step.words.length > 0 });
  }
  return steps.filter(({ words }) => words.length > 0);
}

function tokensOf(command: string): ReturnType<typeof parse> {
  try {
    return command.split(/(?<!\\)\n/).flatMap((line) => [...parse(line, (name) => `$${name}`), { op: ";" as const }]);
  } catch {
    // The parser knows less of the shell's syntax than the shell does.
    return [];
  }
}
