import { UserError } from "../../schemas/user-error.ts";
import type { VisualComparison, VisualSettings } from "../../schemas/visual.ts";
import type { Flaw } from "../checks/judge.ts";
import { keepContent, readArtifact } from "../evidence/artifacts.ts";
import { remembered } from "../evidence/remembered.ts";
import type { Run } from "../evidence/run.ts";
import type { Job } from "../job.ts";
import { turns } from "../memo.ts";
import { captureStates, type Shot } from "./capture.ts";
import { measure, type Veto, type View } from "./measure.ts";
import { changedRegions, decode, difference, differenceImage } from "./pixels.ts";

const MAX_VETOES = 8;
const inTurn = turns();

/** Taken once for each run and host, and kept where no sandbox can reach it. */
export function captureBaseline(run: Run, job: Job, settings: VisualSettings): Promise<Shot[]> {
  return inTurn(run.work, () =>
    remembered(run, "baseline-captures", async () => {
      const taken = await captureStates(run, job, settings, run.contract.repository.baseline, "before");
      if ("flaw" in taken)
        throw new UserError(
          `The baseline cannot be captured. ${taken.flaw}`,
          "Correct `visual` in the settings. See docs/visual.md.",
        );
      return taken.shots;
    }),
  );
}

/** Shows that what was meant to change did, and that nothing else got worse. */
export async function compareVisual(
  run: Run,
  job: Job,
  settings: VisualSettings,
  commit: string,
): Promise<{ comparison: VisualComparison | null; flaws: Flaw[] }> {
  const flaw = (subject: string, detail: string): Flaw => ({
    kind: "visual",
    subject,
    detail,
    amendable: false,
    failed: [subject],
  });
  const befores = await captureBaseline(run, job, settings);
  const taken = await captureStates(run, job, settings, commit, "after");
  if ("flaw" in taken) return { comparison: null, flaws: [flaw("capture", taken.flaw)] };
  const states: VisualComparison["states"] = [];
  const flaws: Flaw[] = [];
  for (const [index, { notes, ...after }] of taken.shots.entries()) {
    const { notes: earlier, ...before } = befores[index] as Shot;
    const [old, now] = (await Promise.all([before, after].map((shot) => viewOf(run, shot)))) as [View, View];
    const changed = difference(old.picture, now.picture, settings.tolerance.color);
    const when = (fails: unknown, name: string, detail: string): Veto[] => (fails ? [{ name, detail }] : []);
    const vetoes = [
      ...when(
        before.environment !== after.environment,
        "environment",
        "It was captured in another environment than the baseline.",
      ),
      ...when(before.layout && !after.layout, "layout", "Its layout file is missing."),
      ...when(
        notes.status >= 400 && earlier.status < 400,
        "status",
        `The page answers with the error ${notes.status}.`,
      ),
      ...when(notes.errors.length > earlier.errors.length, "error", `The page throws an error: ${notes.errors.at(-1)}`),
      ...measure(old, now, changed, settings),
    ].slice(0, MAX_VETOES);
    flaws.push(
      ...vetoes.map(({ name, detail }) => flaw(`${after.state}: ${name}`, `In the state ${after.state}: ${detail}`)),
    );
    const { pixels, regions } = changedRegions(changed);
    const image = keepContent(run, `${after.state}.difference.png`, await differenceImage(now.picture, changed));
    states.push({
      before,
      after,
      difference: image,
      regions: pixels > settings.tolerance.pixels ? regions.slice(0, 30) : [],
      vetoes: vetoes.map(({ detail }) => detail),
    });
  }
  const count = (shots: Shot[]): number => new Set(shots.map(({ image }) => image.digest)).size;
  const [unique, required] = [count(taken.shots), settings.unique ?? count(befores)];
  if (unique < required)
    flaws.push(flaw("unique", `Only ${unique} of the states look different from each other, and ${required} must.`));
  if (settings.allow.length > 0 && states.every(({ regions }) => regions.length === 0)) {
    flaws.push(flaw("unchanged", `Nothing looks different, though ${settings.allow.join(", ")} was meant to change.`));
  }
  // States that look the same count once.
  const distinct = [
    ...new Map(states.map((state) => [`${state.before.image.digest} ${state.after.image.digest}`, state])).values(),
  ];
  const images = distinct.flatMap(({ before, after, difference: image }) => [before.image, after.image, image]);
  return { comparison: { states, unique, images: [...images, ...Object.values(run.contract.frozen)] }, flaws };
}

async function viewOf(run: Run, { image, layout }: Pick<Shot, "image" | "layout">): Promise<View> {
  return {
    picture: await decode(readArtifact(run, image)),
    nodes: layout ? JSON.parse(readArtifact(run, layout).toString()) : [],
  };
}
