import type { Budget } from "../../schemas/contract.ts";
import type { Evidence, Question, RunState, Spend } from "../../schemas/decision.ts";
import type { JournalEntry, LaneEvent } from "../../schemas/event.ts";
import type { AgentCall, Fault } from "../../schemas/observation.ts";
import { openQuestions } from "../../workflows/kernel/run/question.ts";
import { isEnding, isOpen, type TaskNode } from "../../workflows/kernel/run/state.ts";
import { NOTHING, plus, refusedByProvider, spendOf } from "../../workflows/kernel/spend.ts";
import { runDir } from "../evidence/run.ts";
import { readJsonIfPresent, replaceFile } from "../files.ts";
import { eventsOf, type RunRecord, readRecord } from "./record.ts";
import { titleOf } from "./words.ts";

export interface TaskSummary {
  id: string;
  state: RunState | "pending" | "merging" | "blocked" | "replaced";
  attempts: number;
  costUsd: number;
  needs: string[];
  reason: string | null;
  successors: string[];
}

/** A run as `--json` prints it. */
export interface Summary {
  version: 1;
  id: string;
  state: RunState;
  reason: string;
  attempts: number;
  branch: string | null;
  tasks: TaskSummary[];
  title: string;
  repository: { name: string; path: string; key: string };
  agent: string;
  origin: RunRecord["contract"]["origin"];
  createdAt: number;
  updatedAt: number;
  evidence: Evidence | null;
  /** Checks and cases that gave both results on one tree. */
  flaky: string[];
  questions: (Question & { task: string | null })[];
  spent: Spend;
  budget: Budget;
  /** Set when the environment was unusable, and no agent was called. */
  fault: Fault | null;
  /** Hosts that were lost with work on them, whose cleanup nobody has seen. */
  lostHosts: string[];
}

export function readSummary(id: string): Summary {
  const saved = readJsonIfPresent<Summary>(runDir(id, "summary.json"));
  return saved?.version === 1 ? saved : summarize(readRecord(id));
}

/** Keeps the summary of a run at rest, so that listing many runs reads one small file for each. */
export function saveSummary(id: string): void {
  replaceFile(runDir(id, "summary.json"), JSON.stringify(summarize(readRecord(id))));
}

export function summarize(record: RunRecord): Summary {
  const { contract, state, own, lanes } = record;
  const { id, repository, makers, createdAt, origin } = contract;
  const published = state.published === "running" ? undefined : eventsOf(own, "state-published").at(-1);
  const questions =
    isOpen(state) && !isEnding(state.published)
      ? openQuestions(state).map(({ lane, question }) => ({ ...question, task: lane }))
      : [];
  const tasks = isOpen(state)
    ? tasksOf(record, questions)
    : contract.tasks.map(({ id: task, needs }) => ({ ...UNSTARTED, id: task, needs }));
  const lastChecked = [...lanes.values()].flatMap((entries) => eventsOf(entries, "candidate-verified").slice(-1));
  const flaky = [
    ...new Set(
      [...lastChecked, ...eventsOf(own, "whole-verified").slice(-1)].flatMap(({ receipt }) => receipt.unstable),
    ),
  ].slice(0, 20);
  const noted =
    flaky.length > 0 && published && !/flaky/.test(published.reason) ? ` Flaky: ${flaky.slice(0, 3).join(", ")}.` : "";
  const ownCalls = [...eventsOf(own, "plan-proposed"), ...eventsOf(own, "whole-reviewed")].map(
    ({ receipt }) => receipt.call,
  );
  const spent = [...ownCalls, ...[...lanes.values()].flatMap(callsOf)].map(spendOf).reduce(plus, NOTHING);
  return {
    version: 1,
    id,
    state: state.published,
    reason: published ? `${published.reason}${noted}` : goingOn(record),
    attempts: tasks.reduce((sum, task) => sum + task.attempts, 0),
    branch: state.delivered?.branch ?? null,
    tasks,
    title: titleOf(contract.objective, 100),
    repository: { name: repository.name, path: repository.path, key: repository.key },
    agent: makers[0]?.use ?? "command",
    origin,
    createdAt,
    updatedAt: own.at(-1)?.at ?? createdAt,
    evidence: state.evidence,
    flaky,
    questions,
    spent: {
      ...spent,
      timeMs: published ? state.spent.timeMs : Math.max(state.spent.timeMs, spent.timeMs / Math.max(1, lanes.size)),
    },
    budget: isOpen(state) ? state.budget : contract.budget,
    fault: published?.fault ?? null,
    lostHosts: [
      ...new Set([...lanes.values()].flatMap((entries) => eventsOf(entries, "host-lost").map(({ host }) => host))),
    ],
  };
}

const UNSTARTED = { state: "pending", attempts: 0, costUsd: 0, reason: null, successors: [] as string[] } as const;

function tasksOf({ state, own, lanes }: RunRecord, questions: Summary["questions"]): TaskSummary[] {
  const byId = new Map(state.tasks.map((task) => [task.id, task]));
  const verdicts = new Map<string, boolean>();
  const isHeld = (id: string): boolean => {
    if (!verdicts.has(id))
      verdicts.set(id, byId.get(id)?.status === "abandoned" || (byId.get(id)?.needs ?? []).some(isHeld));
    return verdicts.get(id) ?? false;
  };
  const stateOf = (task: TaskNode): TaskSummary["state"] => {
    if (task.status === "landed") return "completed";
    if (task.status === "abandoned" || task.status === "replaced") return task.status;
    if (isHeld(task.id)) return "blocked";
    if (task.lanes.some(({ name }) => questions.some((question) => question.task === name))) return "waiting";
    if (isEnding(state.published)) return state.published === "completed" ? "pending" : state.published;
    if (task.status === "ready") return "merging";
    return task.lanes.some(({ opening }) => opening > 0) ? state.published : "pending";
  };
  const added = eventsOf(own, "tasks-added");
  return state.tasks.map((task) => {
    const journals = task.lanes.map(({ name }) => lanes.get(name) ?? []);
    return {
      id: task.id,
      state: stateOf(task),
      attempts: journals.reduce((sum, entries) => sum + attemptsCharged(entries), 0),
      costUsd: journals.flatMap(callsOf).reduce((sum, call) => sum + (call.costUsd ?? 0), 0),
      needs: task.needs,
      reason: task.reason,
      successors: added
        .filter(({ replaces }) => replaces === task.id)
        .flatMap(({ tasks }) => tasks.map(({ id }) => id)),
    };
  });
}

/** An attempt that the provider refused is not charged. */
function attemptsCharged(entries: JournalEntry<LaneEvent>[]): number {
  const last = entries.findLast(({ event }) => event.type === "attempt-started" || event.type === "turn-ended")?.event;
  if (last?.type === "turn-ended") return last.receipt.attempt - Number(refusedByProvider(last.receipt.call));
  return last?.type === "attempt-started" ? last.attempt : 0;
}

function callsOf(entries: JournalEntry<LaneEvent>[]): AgentCall[] {
  return entries.flatMap(({ event }) =>
    event.type === "turn-ended" || event.type === "candidate-reviewed" ? event.receipt.call : [],
  );
}

function goingOn({ state, lanes }: RunRecord): string {
  if (!isOpen(state)) return "It is queued, until a worker takes it up.";
  if (state.intent !== "work") return `It is ${state.intent === "stop" ? "stopping" : "pausing"}.`;
  const waiting = [...lanes.values()]
    .map((entries) => entries.at(-1)?.event)
    .find((event) => event?.type === "attempt-suspended");
  if (waiting?.until) return `It is waiting until ${new Date(waiting.until).toISOString()}, because ${waiting.reason}.`;
  if (!state.baselineChecked) return "It is checking the baseline.";
  if (state.tasks.length === 0) return "It is planning.";
  return state.tasks.length > 1
    ? `${state.landings.length} of ${state.tasks.length} tasks have landed.`
    : "The maker is at work.";
}
