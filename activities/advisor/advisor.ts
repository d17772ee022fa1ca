import { existsSync, realpathSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import type { Advice } from "../../schemas/advice.ts";
import type { TakeTurn } from "../../schemas/effect.ts";
import type { Candidate } from "../../schemas/observation.ts";
import type { OnTool } from "../agents/conversation.ts";
import { renderPrompt } from "../agents/prompt.ts";
import { listed } from "../checks/standing.ts";
import type { Run } from "../evidence/run.ts";
import { taskOf } from "../evidence/tasks.ts";
import { readIfPresent, readJsonIfPresent, readUntrusted, replaceFile } from "../files.ts";
import { compare, listTree, MAX_TEXT_BYTES, readText } from "../git/trees.ts";
import { home } from "../installation.ts";
import type { Job } from "../job.ts";
import type { Scratchpad } from "../memory/scratchpad.ts";
import { isWithin } from "../sandbox/confinement.ts";
import type { Workspace } from "../workspace/workspace.ts";
import { changeAdvice } from "./change-advice.ts";
import { fileAdvice } from "./file-advice.ts";

const CHURN = 4;
const STRIKES = 3;
const MAX_BREATHERS = 3;
const MAX_ADVICE = 20;
/** Past this the attempt goes on without advice. */
const PATIENCE_MS = 3_000;

/** What the advisor remembers of a lane. Losing it loses only advice. */
interface Pressure {
  rewrites: Record<string, number>;
  strikes: Record<string, number>;
  open: Advice[];
}

export interface Advisor {
  /** What goes into the turn's prompt. */
  opening(): Promise<string>;
  onTool: OnTool;
  /** The advice that is recorded on the snapshot. It never throws, and never takes long. */
  conclude(candidate: Candidate): Promise<{ advice: Advice[]; breathers: number }>;
}

/** Where the run's latest landed commit is noted, for the lanes on this host. */
export function landedHeadPath(run: string): string {
  return home("work", run, ".head");
}

export function startAdvisor(
  run: Run,
  job: Job,
  turn: TakeTurn,
  workspace: Workspace,
  scratchpad: Scratchpad,
): Advisor {
  const { advisor: settings, repository, scope } = run.contract;
  const path = join(workspace.folder, "pressure.json");
  const pressure = readJsonIfPresent<Pressure>(path) ?? { rewrites: {}, strikes: {}, open: [] };
  let [streak, breathers] = [0, 0];

  const hotSpots = (): string[] => Object.keys(pressure.rewrites).filter((file) => (pressure.rewrites[file] ?? 0) > 1);
  const rewritten = (file: string): Advice[] => {
    const count = (Object.hasOwn(pressure.rewrites, file) ? (pressure.rewrites[file] ?? 0) : 0) + 1;
    pressure.rewrites[file] = count;
    return count < CHURN
      ? []
      : [
          {
            kind: "churn",
            file,
            message: `${file} has been rewritten ${count} times, with no check passing in between.`,
            evidence: [`${count} versions`],
          },
        ];
  };
  const breather = async (candidate: Candidate | null): Promise<string> => {
    const changed = candidate
      ? (await compare(run, candidate.base, candidate.commit)).changes.map((change) => change.path)
      : [];
    const view = {
      notes: scratchpad.read().slice(-4_000),
      scratchpad: scratchpad.at,
      changed: listed(changed, 30),
      hot: listed(hotSpots()),
    };
    const text = renderPrompt("breather", { ...view, advice: pressure.open.slice(0, 8).map(({ message }) => message) });
    [streak, pressure.rewrites, pressure.strikes] = [0, {}, {}];
    breathers++;
    job.progress("taking a breather");
    return text;
  };
  const editAdvice = async (edited: string): Promise<Advice[]> => {
    const root = realpathSync(workspace.tree);
    const named = resolve(root, repository.subfolder, edited.replace(`${repository.path}/`, `${root}/`));
    if (!existsSync(named) || !isWithin(realpathSync(named), root)) return [];
    const file = relative(root, realpathSync(named));
    const files = await listTree(run, turn.base);
    const edit = {
      path: file,
      old: (await readText(run, files.get(file))) ?? "",
      text: readUntrusted(named, MAX_TEXT_BYTES)?.toString() ?? "",
    };
    const advice = await fileAdvice(settings, edit, () => [...files.keys()]);
    pressure.open = [...advice, ...pressure.open.filter((each) => each.file !== file)];
    return [...advice, ...rewritten(file)];
  };

  return {
    async opening() {
      if (turn.failures > 0 && turn.failures % settings.breatherAfter === 0) return breather(turn.previous);
      const lines = pressure.open.filter(({ kind }) => kind !== "snapshot").map(({ message }) => `- ${message}`);
      return lines.length > 0 ? `# Advice\n\nNone of this blocks your work.\n\n${lines.join("\n")}` : "";
    },

    async onTool({ failed, edited }) {
      const advice = edited && !failed ? await editAdvice(edited) : [];
      // A command that works is progress, so the edits before it were not churn.
      if (!edited && !failed) pressure.rewrites = {};
      streak = failed || advice.length > 0 ? streak + 1 : 0;
      if (streak >= settings.breatherAfter && breathers < MAX_BREATHERS) return breather(await workspace.snapshot());
      if (advice[0]) job.progress(`advice: ${advice[0].message}`);
      return advice.map(({ message }) => `Advice, which blocks nothing: ${message}`).join("\n") || null;
    },

    async conclude(candidate) {
      const gather = async (): Promise<Advice[]> => {
        const { previous, base } = turn;
        const head = readIfPresent(landedHeadPath(run.id));
        const landed = head && head !== base ? { from: base, to: head } : null;
        const found = await changeAdvice(run, candidate, {
          scopes: [scope, taskOf(run, turn.task).scope ?? ["**"]],
          landed,
        });
        const versions = async (each: Candidate): Promise<string[][]> =>
          (await compare(run, each.base, each.commit)).changes.map((change) => [change.path, change.after?.id ?? ""]);
        const before = new Map((previous ? await versions(previous) : []) as [string, string][]);
        const churn = (await versions(candidate))
          .slice(0, 200)
          .flatMap(([file = "", id]) => (before.get(file) === id ? [] : rewritten(file)));
        for (const { kind } of found) pressure.strikes[kind] = (pressure.strikes[kind] ?? 0) + 1;
        const repeated = Object.entries(pressure.strikes).filter(
          ([kind, count]) => count >= STRIKES && found.some((each) => each.kind === kind),
        );
        const drift = repeated.map(
          ([kind, count]): Advice => ({
            kind: "drift",
            file: null,
            message: `The same kind of trouble, ${kind}, has come up ${count} times.`,
            evidence: [kind],
          }),
        );
        const open = [...drift, ...found, ...churn].slice(0, MAX_ADVICE);
        const saved: Advice = {
          kind: "snapshot",
          file: null,
          message: `The candidate was saved with ${open.length} open advisories.`,
          evidence: [candidate.commit],
        };
        replaceFile(path, JSON.stringify({ ...pressure, open }));
        return open.length > 0 ? [...open, saved] : [];
      };
      return {
        advice: await Promise.race([gather().catch(() => []), delay(PATIENCE_MS, [], { ref: false })]),
        breathers,
      };
    },
  };
}
