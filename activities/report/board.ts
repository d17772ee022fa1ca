import { isEnding } from "../../workflows/kernel/run/state.ts";
import type { WatcherState } from "../../workflows/kernel/watch.ts";
import { inert } from "./markdown.ts";
import type { Summary } from "./summary.ts";

const MAX_ENDED = 20;

export interface BoardSection {
  title: string;
  items: { id: string; title: string; note: string }[];
}

/** The morning's look across runs and watchers. */
export function boardOf(runs: Summary[], watchers: { name: string; state: WatcherState }[]): BoardSection[] {
  const of = (...states: string[]): BoardSection["items"] => {
    const chosen = runs.filter(({ state }) => states.includes(state));
    const shown = chosen.filter(({ state }, index) => !isEnding(state) || index < MAX_ENDED);
    return shown.map(({ id, title, repository, state, branch, reason }) => ({
      id,
      title: `${repository.name}: ${title}`,
      note: (state === "completed" && branch) || reason,
    }));
  };
  const troubles = watchers.flatMap(({ name, state }) => [
    ...(state.trouble ? [{ id: name, title: "watcher", note: state.trouble }] : []),
    ...Object.values(state.items).flatMap(({ decision, title, note }) =>
      decision === "escalate" ? { id: name, title, note: `Triage escalated it. Its claim: ${note}` } : [],
    ),
  ]);
  return [
    { title: "Needs you", items: [...of("waiting", "paused", "cleanup-failed"), ...troubles] },
    { title: "Running", items: of("running") },
    { title: "Done", items: of("completed") },
    { title: "Abandoned", items: of("abandoned", "stopped") },
  ];
}

export function boardMarkdown(sections: BoardSection[]): string {
  const list = (items: BoardSection["items"]): string =>
    items.map(({ id, title, note }) => `- \`${id}\` ${inert(title)}. ${inert(note)}`).join("\n") || "Nothing.";
  return `# LoopForge\n\n${sections.map(({ title, items }) => `## ${title}\n\n${list(items)}\n`).join("\n")}`;
}
