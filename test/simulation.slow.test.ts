import { expect, test } from "vitest";
import { simulate } from "./support/simulator.ts";

const SEEDS = Number(process.env.SIMULATION_SEEDS ?? 2_000);
const FIRST = Number(process.env.SIMULATION_FIRST ?? 1);

test(`rule: one supervisor keeps every invariant through ${SEEDS} seeded schedules`, {
  timeout: 7_200_000,
}, async () => {
  const [states, broken] = [new Set<string>(), [] as string[]];
  for (let seed = FIRST; seed < FIRST + SEEDS && broken.length < 10; seed++) {
    await simulate(seed).then(
      ({ state }) => states.add(state),
      ({ message }) => broken.push(`SIMULATION_FIRST=${seed}: ${message}`),
    );
  }
  expect(broken).toEqual([]);
  if (SEEDS >= 100) expect(states).toEqual(new Set(["completed", "abandoned", "stopped"]));
});

test("a resume during cleanup still delivers the branch", async () => {
  expect((await simulate(27_467)).state).toBe("completed");
});

test("rule: policy is deterministic, so one seed gives one state digest", async () => {
  for (let seed = 1; seed <= 50; seed++) expect(await simulate(seed)).toEqual(await simulate(seed));
});
