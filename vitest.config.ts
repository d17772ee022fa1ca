import { defineConfig } from "vitest/config";

const shared = { testTimeout: 120_000, hookTimeout: 180_000 };

export default defineConfig({
  test: {
    maxWorkers: 2,
    projects: [
      { test: { ...shared, name: "fast", include: ["test/**/*.test.ts"], exclude: ["test/**/*.slow.test.ts"] } },
      { test: { ...shared, name: "slow", include: ["test/**/*.slow.test.ts"], testTimeout: 600_000 } },
    ],
  },
});
