import { existsSync } from "node:fs";
import type { LaneEvent } from "../../schemas/event.ts";
import { artifactPath, readArtifact } from "../evidence/artifacts.ts";
import { RUN_STREAM, readStream, streamsOf } from "../evidence/journal.ts";
import type { Run } from "../evidence/run.ts";
import { readIfPresent, replaceFile } from "../files.ts";
import { home } from "../installation.ts";

const MAX_LESSONS = 40;
const MAX_BYTES = 8_000;
const HEADING = "# Lessons\n\nAgents noted these in earlier runs. Edit or delete them freely.\n";
const RECORDED = /\(run \w+\)$/;

export function lessonsPath(repositoryKey: string): string {
  return home("lessons", `${repositoryKey}.md`);
}

export function lessonsFor({ contract }: Run): string {
  return (readIfPresent(lessonsPath(contract.repository.key)) ?? "").replace(HEADING, "").trim().slice(-MAX_BYTES);
}

/** Keeps the lines that the makers marked as lessons. The oldest make way, and what the user wrote stays. */
export function rememberLessons(run: Run): void {
  const notes = streamsOf(run.id).flatMap((stream) => {
    const events = stream === RUN_STREAM ? [] : readStream<LaneEvent>(run.id, stream).map(({ event }) => event);
    const last = events.findLast((event) => event.type === "turn-ended")?.receipt.notes;
    return last && existsSync(artifactPath(run, last)) ? readArtifact(run, last).toString() : [];
  });
  const path = lessonsPath(run.contract.repository.key);
  const text = readIfPresent(path) ?? HEADING;
  const marked = notes.flatMap((each) =>
    [...each.matchAll(/^[-*\s]*Lesson:\W*(\w.{0,300})/gim)].map(([, lesson = ""]) => lesson.trim()),
  );
  const fresh = [...new Set(marked)].filter((lesson) => !text.includes(lesson)).slice(0, 5);
  if (fresh.length === 0) return;
  const lines = [
    ...text.trimEnd().split("\n"),
    ...(text === HEADING ? [""] : []),
    ...fresh.map((lesson) => `- ${lesson} (run ${run.id})`),
  ];
  const dropped = new Set(lines.filter((line) => RECORDED.test(line.trim())).slice(0, -MAX_LESSONS));
  replaceFile(path, `${lines.filter((line) => !dropped.has(line)).join("\n")}\n`);
}
