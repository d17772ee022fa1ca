import { availableParallelism } from "node:os";
import { join } from "node:path";
import pLimit from "p-limit";
import type { Check } from "../../schemas/contract.ts";
import type { CheckResult } from "../../schemas/observation.ts";
import { readArtifact } from "../evidence/artifacts.ts";
import type { Run } from "../evidence/run.ts";
import { digestOf } from "../evidence/signing.ts";
import { createFile, readJsonIfPresent, replaceFile } from "../files.ts";
import { compare } from "../git/trees.ts";
import type { Job } from "../job.ts";
import { turns } from "../memo.ts";
import { sandboxKind } from "../sandbox/kind.ts";
import { withCheckout } from "../workspace/checkouts.ts";
import { dependenciesOf } from "../workspace/dependencies.ts";
import { type Bench, executeCheck, type Sample } from "./execute.ts";

const inTurn = turns();
const AT_ONCE = Math.max(8, 2 * availableParallelism());

export type Side = Pick<CheckResult, "code" | "oracle">;

/**
 * Gets the samples of one verification. Each is stored under its tree and its check as soon as it is taken, so none
 * is taken twice, whatever crashes. It holds its checkouts until it is closed.
 */
export class Sampler {
  readonly #run: Run;
  readonly #job: Job;
  readonly #terms: { granted: string[]; limitMs: number };
  readonly #benches = new Map<string, Promise<Bench>>();
  readonly #closing: Promise<unknown>[] = [];
  readonly #working = new Set<Promise<unknown>>();
  readonly #taken = new Set<string>();
  readonly #used = new Map<string, CheckResult>();
  readonly #states = new Map<string, string>();
  readonly #limit = pLimit(AT_ONCE);
  #release = (): void => {};
  readonly #released = new Promise<void>((release) => (this.#release = release));

  constructor(run: Run, job: Job, terms: { granted: string[]; limitMs: number }) {
    this.#run = run;
    this.#job = job;
    this.#terms = terms;
  }

  /** All that is known of the check on this commit, after running it until there are at least `count` samples. */
  samples(check: Check, commit: string, side: Side, count = 1): Promise<Sample[]> {
    const work = this.#samples(check, commit, side, count);
    this.#working.add(work);
    return work;
  }

  /** Whether an earlier verification of the run met the same thing. */
  seenBefore(thing: unknown): boolean {
    return !createFile(join(this.#run.work, ".samples", `seen-${digestOf(thing)}`), "");
  }

  /** Whether every sample came from an earlier verification. */
  #reused(samples: Sample[]): boolean {
    return samples.every(({ result }) => !this.#taken.has(result.log.path));
  }

  /** One result for each check and side that was looked at. */
  get results(): CheckResult[] {
    return [...this.#used.values()];
  }

  async close(): Promise<void> {
    await Promise.allSettled(this.#working);
    this.#release();
    await Promise.allSettled(this.#closing);
  }

  async #samples(check: Check, commit: string, side: Side, count: number): Promise<Sample[]> {
    const run = this.#run;
    const { tree } = await compare(run, run.contract.repository.baseline, commit);
    const path = join(run.work, ".samples", `${digestOf([check, tree])}.json`);
    const samples = await inTurn(path, async () => {
      const known = (readJsonIfPresent<Sample["result"][]>(path) ?? []).map((result) => withCases(run, result));
      const take = async (): Promise<void> => {
        const sample = await this.#execute(check, await this.#bench(commit, tree));
        this.#taken.add(sample.result.log.path);
        known.push(sample);
        // Running out of the time budget says nothing about the tree.
        const starved = sample.result.status === "timeout" && this.#terms.limitMs < check.timeoutMs;
        if (!starved) replaceFile(path, JSON.stringify(known.map(({ result }) => result)));
      };
      const takings = Array.from({ length: Math.max(0, count - known.length) }, take);
      for (const taking of takings) this.#working.add(taking);
      await Promise.all(takings);
      return known;
    });
    const { result } = samples.findLast((sample) => sample.result.status !== "passed") ?? (samples.at(-1) as Sample);
    const mixed = result.status !== "passed" && samples.some((sample) => sample.result.status === "passed");
    const summary = {
      ...result,
      ...side,
      status: mixed ? "flaky" : result.status,
      reused: this.#reused(samples),
    } as const;
    this.#used.set(`${side.code}/${side.oracle}/${check.name}`, summary);
    return samples;
  }

  async #execute(check: Check, bench: Bench): Promise<Sample> {
    const show = (state: string): void => {
      this.#states.set(check.name, state);
      this.#job.progress(
        [...this.#states]
          .slice(-8)
          .map(([name, each]) => `${name}: ${each}`)
          .join(", "),
      );
    };
    const execute = async (): Promise<Sample> => {
      show("running");
      const sample = await executeCheck(this.#run, this.#job, check, bench);
      show(sample.result.status);
      return sample;
    };
    // Checks that share the host's ports or a granted service would disturb each other.
    const shared = check.network.length > 0 || sandboxKind(this.#run.contract.sandbox) !== "bubblewrap";
    return shared ? inTurn(`network/${this.#run.id}`, execute) : this.#limit(execute);
  }

  #bench(commit: string, tree: string): Promise<Bench> {
    const { granted, limitMs } = this.#terms;
    const bench =
      this.#benches.get(commit) ??
      dependenciesOf(this.#run, this.#job, commit, granted).then(
        (layers) =>
          new Promise<Bench>((ready, failed) => {
            const lent = withCheckout(this.#run, commit, (dir) => {
              ready({ commit, tree, dir, layers, limitMs });
              return this.#released;
            });
            this.#closing.push(lent.catch(failed));
          }),
      );
    this.#benches.set(commit, bench);
    return bench;
  }
}

function withCases(run: Run, result: Sample["result"]): Sample {
  return { result, cases: result.cases && JSON.parse(readArtifact(run, result.cases.list).toString()) };
}
