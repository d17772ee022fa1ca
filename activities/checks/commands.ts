import { basename, isAbsolute, join, normalize } from "node:path";
import { parse } from "shell-quote";
import type { Preset } from "../../schemas/preset.ts";
import { programsOnPath } from "../programs.ts";
import { parseManifest, type ReadFile, splitKey, valueAt } from "../workspace/manifests.ts";

// What a shell command executes, as far as its text tells.

export interface Script {
  /** From the repository's root, or absolute. */
  path: string;
  /** Something else reads its output or calls its functions, so it is what is tested, and not what decides. */
  observed: boolean;
  /** It is in the command's first step, so nothing could have built it. */
  first: boolean;
}

interface Step {
  words: string[];
  /** Its output is substituted into another command. */
  captured: boolean;
  piped: boolean;
  /** The files that its output goes to. */
  outputs: string[];
}

const WRAPPERS = /^(\w+=.*|env|exec|time|nice|timeout|command|if|then|else|do|while|!|\{|\d+[smh]?)$/s;
const SHELL_WORDS =
  /^(:|\.|\[\[?|case|cd|eval|exit|export|for|if|read|set|source|trap|umask|ulimit|unset|until|wait|echo|printf|test|true|false|kill|pwd)$|[^\w.-]/;
const PASSES_ON = /^(tee|cat|tail|head)$/;
const MAX_SCRIPTS = 20;

/** The script files that `command` executes when started in `folder`. */
export function scriptsOf(command: string, folder: string, presets: Preset[]): Script[] {
  const interpreters = new Set(presets.flatMap((preset) => preset.interpreters));
  const steps = stepsOf(command);
  let cwd = folder;
  return steps.flatMap(({ words: [program = "", ...args], captured, piped, outputs }, index) => {
    const placed = (word: string): string => (isAbsolute(word) ? normalize(word) : join(cwd, word));
    if (program === "cd") cwd = placed(args[0] ?? "");
    const name = basename(program).replace(/(?<=\d)\.\d+$/, "");
    const { scripts, inline } = interpreters.has(name) ? interpreted(args, name.endsWith("sh")) : { scripts: [] };
    if (inline) return scriptsOf(inline, cwd, presets);
    const later = steps.slice(index + 1);
    const filtered = piped && (!PASSES_ON.test(later[0]?.words[0] ?? "") || later[0]?.piped === true);
    const reread = later.some(
      ({ words }) => !PASSES_ON.test(words[0] ?? "") && words.some((word) => outputs.includes(word)),
    );
    const observed = captured || filtered || reread || program === "." || program === "source";
    const words = [...(program.includes("/") ? [program] : []), ...scripts].filter((word) => !word.includes("$"));
    return words.map((word) => ({ path: placed(word), observed, first: index === 0 }));
  });
}

/** The files that an interpreter runs with these arguments, or the command that a shell is given in their place. */
function interpreted(args: string[], shell: boolean): { scripts: string[]; inline?: string } {
  const scripts: string[] = [];
  for (let at = 0; at < args.length; at++) {
    const word = args[at] ?? "";
    if (!word.startsWith("-")) return { scripts: [...scripts, word] };
    if (shell && /^-\w*c$/.test(word)) return { scripts, inline: args[at + 1] };
    // Code given in place, a module, or a file that is only parsed.
    if (shell ? /^-\w*n/.test(word) : /^(-[cemp]|--eval|--test|--check)$/.test(word)) break;
    if (/^(-r|--require|--import|--loader)$/.test(word))
      scripts.push(...args.slice(++at, at + 1).filter((path) => path.startsWith(".")));
    else if (shell ? /^-\w*[oO]$/.test(word) : /^-[WXI]$/.test(word)) at++;
  }
  return { scripts };
}

export function programsOf(command: string): string[] {
  return stepsOf(command).flatMap(({ words }) => words[0] ?? []);
}

/** The program that the command starts with, if that is neither the shell's own nor on `path`. */
export function missingProgram(command: string, path: string | undefined): string | null {
  const [program = ":"] = command.includes("()") ? [] : programsOf(command);
  return SHELL_WORDS.test(program) || programsOnPath(program, path).length > 0 ? null : program;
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

/** A plain `a && b` as a command that runs every step, and exits with `SEVERAL_FAILED` if more than one fails. */
export function withEveryStep(command: string): string {
  const steps = command.split("&&");
  const plain = steps.every(
    (step) => isOneStep(step) && [/"/g, /'/g].every((mark) => (step.match(mark) ?? []).length % 2 === 0),
  );
  if (steps.length === 1 || !plain) return command;
  return `failed=0\n${steps.map((step) => `${step} || failed=$((failed + 1))\n`).join("")}exit $((failed > 1 ? ${SEVERAL_FAILED} : failed))`;
}

export const SEVERAL_FAILED = 113;

function stepsOf(command: string): Step[] {
  const blank = (captured: boolean): Step => ({ words: [], captured, piped: false, outputs: [] });
  const steps = [blank(false)];
  let previous = "";
  for (const token of tokensOf(command)) {
    const step = steps.at(-1) as Step;
    const op = typeof token === "object" && "op" in token ? token.op : null;
    if (typeof token === "string" && /^(>|>>|>&)$/.test(previous))
      step.outputs.push(...(/^(\/dev\/null|\d)$/.test(token) ? [] : [token]));
    else if (typeof token === "string" && (step.words.length > 0 || !WRAPPERS.test(token))) step.words.push(token);
    step.piped ||= op === "|";
    if (op && /^(\|\|?|&&?|;;?|\(|\))$/.test(op)) steps.push(blank(op === "(" && previous.endsWith("$")));
    previous = op ?? (typeof token === "string" ? token : "");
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
