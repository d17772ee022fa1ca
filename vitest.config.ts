import { defineConfig } from "vitest/config";
import { parse } from "yaml";

const plugins = [
  {
    name: "yaml",
    transform: (text: string, id: string) =>
      id.endsWith(".yaml") ? `export default ${JSON.stringify(parse(text, { merge: true }))}` : null,
  },
];
const shared = { testTimeout: 90_000, hookTimeout: 900_000, maxConcurrency: 3 };

export default defineConfig({
  test: {
    maxWorkers: 2,
    globalSetup: "test/support/tools.ts",
    projects: [
      {
        plugins,
        test: { ...shared, name: "fast", include: ["test/**/*.test.ts"], exclude: ["test/**/*.slow.test.ts"] },
      },
      { plugins, test: { ...shared, name: "slow", include: ["test/**/*.slow.test.ts"], testTimeout: 420_000 } },
    ],
  },
});
