import { basename } from "node:path";
import type { Artifact } from "../../schemas/primitives.ts";
import { keepContent } from "../evidence/artifacts.ts";
import type { Run } from "../evidence/run.ts";
import { digestOf } from "../evidence/signing.ts";
import { listTree, readText } from "../git/trees.ts";
import type { Finding } from "./examination.ts";
import { excerptOf, fenced, logLines } from "./excerpt.ts";
import { failureNames, wordsOf } from "./fingerprint.ts";
import type { Oracle } from "./oracle.ts";

/** Characters of check output in one prompt, over all its problems. */
const EXCERPTS = 12_000;

/** What the maker is told. Of held-out checks that is the verdict alone, since their findings carry no trial. */
export function feedbackOf(run: Run, findings: (Finding & { log?: Artifact })[]): Artifact {
  const logs = findings.map((finding) => finding.log ?? finding.trial?.log);
  const size = Math.floor(EXCERPTS / Math.max(1, new Set(logs.filter(Boolean)).size));
  const parts = findings.map(({ detail, trial }, index) => {
    const log = logs[index];
    const output = log?.bytes && logs.indexOf(log) === index ? excerptOf(logLines(run, log), size) : "";
    const source = trial ? `\`${trial.entry.check.run.slice(0, 300)}\`` : "it";
    return output ? `- ${detail} The output of ${source}:\n\n${fenced(output)}` : `- ${detail}`;
  });
  return keepContent(run, "feedback.md", parts.join("\n\n"));
}

/** Names what failed, and nothing of how it was said. */
export async function fingerprintOf(run: Run, base: string, oracle: Oracle, findings: Finding[]): Promise<string> {
  const parts = await Promise.all(
    findings.map(async (finding) => {
      const { kind, subject, failed } = finding.hidden?.flaws[0] ?? finding;
      const trial = finding.hidden ?? finding.trial;
      // Which files strayed is the maker's choice each time. That they did is the failure.
      if (!trial || kind !== "check-failed")
        return [kind, trial || kind === "visual" || kind === "rule" ? subject : ""];
      if (failed)
        return [
          kind,
          subject,
          ...failed.map((id) => id.replace(/[:(]\s*(got|actual|received|expected)\b.*/i, "")).sort(),
        ];
      const files = await listTree(run, base);
      const pinned = [...files.keys()].filter(oracle.isPinned);
      const scripts = await Promise.all(
        [...oracle.scripts, ...pinned.filter(oracle.isTest).slice(0, 10)].map((path) => readText(run, files.get(path))),
      );
      const sources = [trial.entry.check.run, ...scripts, ...[...files.keys()].slice(0, 5_000)];
      const vocabulary = new Set(
        wordsOf([...sources, ...(trial.baseLog ? logLines(run, trial.baseLog).slice(-2_000) : [])].join(" ")),
      );
      const pinnedNames = new Set(pinned.map((path) => basename(path)));
      return [
        kind,
        subject,
        ...failureNames(logLines(run, trial.log), vocabulary, (path) => pinnedNames.has(basename(path))),
      ];
    }),
  );
  return digestOf([...new Set(parts.map((part) => JSON.stringify(part)))].sort());
}
