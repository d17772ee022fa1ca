import { createHash } from "node:crypto";
import { laneMachine } from "../../workflows/kernel/lane/machine.ts";
import { BLANK_LANE } from "../../workflows/kernel/lane/state.ts";
import { replay } from "../../workflows/kernel/machine.ts";
import { runMachine } from "../../workflows/kernel/run/machine.ts";
import { openQuestions } from "../../workflows/kernel/run/question.ts";
import { BLANK_RUN } from "../../workflows/kernel/run/state.ts";
import { supervise } from "../../workflows/supervisor.ts";

// Drives the real kernel and supervisor in virtual time. Everything follows from the seed.

const TURN_COST = 1;
const MAX_STEPS = 30_000;

function must(condition: unknown, what: string) {
  if (!condition) throw new Error(what);
}

/** Runs one seeded scenario, throws if an invariant breaks, and gives the digest of the final state. */
export async function simulate(seed: number) {
  let bits = seed * 2_654_435_761 + 1;
  const random = () => {
    bits = (bits + 0x6d2b79f5) | 0;
    const mixed = Math.imul(bits ^ (bits >>> 15), 1 | bits);
    return ((mixed + Math.imul(mixed ^ (mixed >>> 7), 61 | mixed)) >>> 0) / 2 ** 32;
  };
  const chance = (odds: number) => random() < odds;
  const pick = <Item>(...items: Item[]) => items[Math.floor(random() * items.length)];
  const healAt = random() * 60_000;
  const faulty = (odds: number) => now < healAt && chance(odds);

  let [now, serial, epoch] = [0, 0, 0];
  let timers: { at: number; order: number; fire(): void }[] = [];
  let waiters: { ready(): boolean; wake(): void }[] = [];
  const after = (ms: number, fire: () => void) => void timers.push({ at: now + ms, order: serial++, fire });
  const journals = new Map<string, any[]>();
  const journal = (stream: string) => journals.get(stream) ?? journals.set(stream, []).get(stream)!;
  const inboxes = new Map<string, any[]>();
  const owned = new Set<string>();
  const results = new Map<string, any>();
  const passed = new Set<string>();
  const failure: Error[] = [];

  const outline = (id: string, needs: string[] = []) => ({
    id,
    plan: null,
    needs,
    scope: chance(0.3) ? ["a/**"] : null,
    hasChecks: chance(0.8),
    strategy: `strategy-${id}`,
  });
  const kind = pick("loop", "graph");
  const names = kind === "loop" ? ["main"] : ["a", "b", "c", "d", "e"].slice(0, pick(1, 3, 5));
  const budget = { attempts: pick(2, 4, 8), timeMs: pick(20_000, 1e9, 1e9), costUsd: pick(5, 1e3, 1e3), tokens: 1e9 };
  const policy = {
    ...{
      contract: "contract",
      kind,
      baseline: "baseline",
      makers: pick(1, 2),
      reviewed: chance(0.5),
      planned: chance(0.3),
      planOnly: false,
    },
    ...{
      announced: chance(0.3),
      independence: "context",
      parallel: pick(1, 2, 8),
      candidates: pick(1, 1, 3),
      pick: pick("first", "evidence", "user"),
      budget,
      activeTimeMs: 0,
    },
  };
  const brief = {
    policy,
    tasks: names.map((id, index) =>
      outline(
        id,
        names.slice(0, index).filter(() => chance(0.3)),
      ),
    ),
    finish: outline("finish"),
    ledger: {},
  };

  const call = (limit: any) => ({
    lineage: { agent: "command", provider: "command", models: ["m"], context: "c" },
    ending: faulty(0.15) ? pick("limited", "outage", "login", "failed") : "replied",
    ...{ trouble: null, resetAt: null, inputTokens: 0, outputTokens: 0, claim: "", refusedHosts: [], attached: [] },
    costUsd: Math.min(TURN_COST, limit.costUsd),
    activeMs: Math.min(500, limit.timeMs),
  });
  const candidateOf = (base: string, commit = `commit-${serial++}`) => ({
    base,
    commit,
    tree: `tree-${commit}`,
    files: 1,
    insertions: 1,
    deletions: 0,
  });

  function outcomeOf(effect: any, workspace: string, fence: number): any {
    const sealed = (tree: string | null, body: object) => ({
      ...body,
      id: `receipt-${serial++}`,
      binding: { contract: "contract", workspace, tree, fence },
    });
    const verification = ({ base, commit }: any, odds: number) => {
      const candidate = candidateOf(base, commit);
      const problems = chance(odds) ? [] : [{ kind: "check-failed", detail: "Red.", amendable: chance(0.2) }];
      if (problems.length === 0) passed.add(candidate.tree);
      const evidence = { pinned: chance(0.8), heldOut: false, newTests: "none" };
      return sealed(candidate.tree, {
        candidate,
        problems,
        evidence,
        fingerprint: problems[0] ? pick("x", "y") : null,
        feedback: null,
        progress: { gained: 1, regressed: 0 },
        activeMs: 0,
      });
    };
    const own = workspace === "run";
    switch (effect.kind) {
      case "claim-host":
        return { type: "host-claimed", host: pick("one", "two") };
      case "take-turn": {
        const candidate = candidateOf(effect.base);
        return {
          type: "turn-ended",
          receipt: sealed(candidate.tree, {
            attempt: effect.attempt,
            call: call(effect.limit),
            blocked: chance(0.05) ? "No" : null,
            candidate,
            notes: null,
          }),
        };
      }
      case "verify":
        return {
          type: own ? "whole-verified" : "candidate-verified",
          receipt: verification(effect.candidate, own ? 0.8 : 0.55),
        };
      case "review": {
        const made = call(effect.limit);
        const findings =
          made.ending !== "replied" || chance(0.1)
            ? null
            : chance(0.8)
              ? []
              : [{ verdict: pick("CONFIRMED", "PLAUSIBLE"), file: "f", line: 1, summary: "" }];
        return {
          type: own ? "whole-reviewed" : "candidate-reviewed",
          receipt: sealed(effect.verification.candidate.tree, {
            call: made,
            findings,
            invalid: null,
            independence: pick("context", "model"),
          }),
        };
      }
      case "plan": {
        const made = call(effect.limit);
        const tasks =
          made.ending === "replied" && chance(0.7) ? [outline(`n${serial++}`), outline(`n${serial++}`)] : null;
        return {
          type: "plan-proposed",
          receipt: sealed(null, { call: made, replaces: effect.replaces?.task.id ?? null, tasks, invalid: null }),
        };
      }
      case "merge-batch": {
        const conflicts = effect.entries.filter(() => chance(0.15)).map(({ task }: any) => ({ task, files: ["f"] }));
        const merged = effect.entries
          .filter(({ task }: any) => !conflicts.some((each: any) => each.task === task))
          .map(({ task }: any) => ({ task, ...candidateOf(effect.onto) }));
        const top = merged.at(-1);
        return {
          type: "batch-merged",
          receipt: sealed(top?.tree ?? null, {
            onto: effect.onto,
            merged,
            conflicts,
            verification: top ? verification(top, 0.75) : null,
          }),
        };
      }
      case "check-baseline":
        return { type: "baseline-checked", receipt: sealed(null, { fault: null, activeMs: 0 }) };
      case "deliver":
        must(passed.has(effect.landings.at(-1).tree), "a tree was delivered with no passing receipt");
        // Only the finishing task is sent back after it has landed.
        must(
          effect.landings.every(
            ({ task }: any, at: number) =>
              task.id === "finish" || effect.landings.findIndex((each: any) => each.task.id === task.id) === at,
          ),
          "a task landed twice",
        );
        return {
          type: "branch-delivered",
          receipt: sealed(null, { branch: "b", commit: "c", tasks: effect.landings.length }),
        };
      case "announce":
        return { type: "state-announced", receipt: sealed(null, {}) };
      case "quiesce":
        return { type: "quiesced", receipt: sealed(null, { left: faulty(0.02) ? ["a process"] : [] }) };
      case "pass-steer":
        return { type: "steer-passed", lane: effect.lane, id: effect.steer.id };
      default:
        return { type: "wait-ended" };
    }
  }

  /** One workflow: restored from its journal through JSON, and again whenever it drains. */
  async function workflow(stream: string, machine: any, blank: any, inbox: any[]): Promise<any> {
    const born = epoch;
    inboxes.set(stream, inbox);
    for (;;) {
      const entries = journal(stream);
      const drainAt = chance(0.2) ? now + random() * 5_000 : Infinity;
      const runtime = {
        now: () => now,
        draining: () => now > drainAt,
        show() {},
        until: (ready: () => boolean) => new Promise<void>((wake) => born === epoch && waiters.push({ ready, wake })),
        record: (from: number, added: any[]) =>
          new Promise<void>((done) => {
            if (born !== epoch) return;
            must(from === entries.length, "the journal forked");
            entries.push(...JSON.parse(JSON.stringify(added)));
            for (const { event } of added) inspect(stream, event);
            after(random() * 20, done);
          }),
        start: (effect: any, state: any) => start(stream, effect, state, inbox),
      };
      const state = await supervise(
        machine,
        { state: replay(machine, blank, entries), entries: entries.length },
        inbox,
        runtime,
      );
      must(JSON.stringify(state) === JSON.stringify(replay(machine, blank, entries)), "replay gave another state");
      if (machine.finished(state) && (stream !== "run" || inbox.length === 0)) return state;
    }
  }

  function start(stream: string, effect: any, state: any, inbox: any[]) {
    owned.add(effect.id);
    const release = (event: any) => {
      owned.delete(effect.id);
      return event;
    };
    if (effect.kind === "run-lane") {
      const { order, halt } = effect;
      const known = replay(laneMachine, BLANK_LANE, journal(order.lane));
      const opening = known.opened?.order.opening === order.opening ? [] : [{ type: "lane-opened", order, policy }];
      const own: any[] = [...opening, ...(halt ? [{ type: "halt-requested" }] : [])];
      const closed =
        opening.length === 0 && known.closing
          ? Promise.resolve(known)
          : workflow(order.lane, laneMachine, BLANK_LANE, own);
      closed.catch((error) => failure.push(error));
      return {
        settled: closed.then(
          ({ closing }) => release({ type: "lane-returned", closing }),
          () => new Promise(() => {}),
        ),
        cancel: () => own.push({ type: "halt-requested" }),
      };
    }
    if (effect.kind === "pass-steer" && stream === "run")
      inboxes.get(effect.lane)?.push({ type: "steered", steer: effect.steer });
    let cancel = () => {};
    let ended = false;
    const settled = new Promise<any>((settle) => {
      after(effect.kind === "wait" ? Math.max(0, effect.until - now) : random() * 1_000, () => {
        if (ended) return;
        if (faulty(0.03) && effect.kind !== "wait")
          return settle({ type: "effect-failed", effect: effect.id, message: "Trouble", fault: null });
        const event = results.get(effect.id) ?? outcomeOf(effect, stream, state.fence ?? 0);
        if (event.receipt && event.type !== "quiesced") results.set(effect.id, event);
        // A receipt may come again, and may come from a host that has been given up on.
        if (event.receipt && event.type !== "quiesced" && faulty(0.1)) after(random() * 3_000, () => inbox.push(event));
        settle(
          stream !== "run" && state.claimed && effect.kind !== "wait" && faulty(0.05)
            ? { type: "host-lost", host: state.host }
            : event,
        );
      });
      cancel = () =>
        after(random() * 200, () => {
          ended = true;
          settle(null);
        });
    });
    return { settled: settled.then(release), cancel: () => effect.kind !== "deliver" && cancel() };
  }

  function inspect(stream: string, event: any) {
    must(event.type !== "effect-failed" || event.effect !== "kernel", `the kernel threw: ${event.message}`);
    if (event.type === "candidate-accepted")
      must(passed.has(event.acceptance.candidate.tree), "a candidate was accepted with no passing receipt");
    if (event.type === "state-published" && event.state !== "running")
      must(owned.size === 0, `${event.state} was published while ${[...owned]} was owned`);
    if (event.type === "attempt-started") must(event.attempt <= budget.attempts, `${stream} passed its attempts`);
  }

  let final: any = null;
  const launch = (inbox: any[]) => {
    final = null;
    const opening = journal("run").length === 0 ? [{ type: "run-opened", brief }] : [];
    workflow("run", runMachine, BLANK_RUN, [...opening, ...inbox]).then(
      (state) => (final = state),
      (error) => failure.push(error),
    );
  };
  const send = (action: string, parts = {}) => {
    const event = {
      type: "control-received",
      control: { id: `control-${serial++}`, action, target: null, question: null, text: "Try", budget: null, ...parts },
    };
    if (final) launch([event]);
    else inboxes.get("run")!.push(event, ...(chance(0.2) ? [event] : []));
  };
  launch([]);

  for (let steps = 0; ; steps++) {
    await new Promise(setImmediate);
    if (failure[0]) throw failure[0];
    must(steps < MAX_STEPS, "the run did not end");
    if (final && final.published !== "cleanup-failed") break;
    const ready = waiters.filter((waiter) => waiter.ready());
    waiters = waiters.filter((waiter) => !ready.includes(waiter));
    for (const { wake } of ready) wake();
    if (ready.length > 0) continue;
    if (faulty(0.01)) {
      [timers, waiters] = [[], []];
      epoch++;
      owned.clear();
      launch([]);
    } else if (faulty(0.015)) send(pick("pause", "pause", "resume", "steer", "steer", chance(0.3) ? "stop" : "resume"));
    else if (timers.length > 0) {
      const [next] = timers.sort((a, b) => a.at - b.at || a.order - b.order).splice(0, 1);
      now = next.at;
      next.fire();
    } else {
      const state: any = replay(runMachine, BLANK_RUN, journal("run"));
      must(state.shown, `the run is stuck while ${state.published}`);
      const [open] = state.published === "waiting" ? openQuestions(state) : [];
      const winner = state.tasks
        .flatMap(({ lanes }: any) => lanes)
        .find(({ outcome }: any) => outcome?.kind === "accepted");
      now += 1_000;
      if (open)
        send(pick("approve", "approve", "steer", "reject"), {
          question: open.question.id,
          target: open.question.kind === "pick" ? winner.name : null,
        });
      else send("resume");
    }
  }
  must(final.spent.costUsd <= budget.costUsd + 1e-6, `it spent ${final.spent.costUsd} of ${budget.costUsd}`);
  must(
    final.published !== "completed" || final.delivered?.tasks === final.landings.length,
    "it completed with work undelivered",
  );
  must(
    final.published !== "completed" ||
      final.tasks.every(({ status }: any) => status === "landed" || status === "replaced"),
    "it completed with a task unfinished",
  );
  must(!/It is stuck/.test(final.settled.reason), "it ended for no reason");
  return { state: final.published, digest: createHash("sha256").update(JSON.stringify(final)).digest("hex") };
}
