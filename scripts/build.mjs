// Bundles the programs into dist/. Dependencies stay outside, apart from the pure ones that every command loads.
import { chmod, readFile, rm, writeFile } from "node:fs/promises";
import { bundleWorkflowCode, DefaultLogger } from "@temporalio/worker";
import { build } from "esbuild";
import { parse } from "yaml";

const inlined = [
  "canonicalize",
  "commander",
  "env-paths",
  "ms",
  "mustache",
  "p-limit",
  "picomatch",
  "shell-quote",
  "smol-toml",
  "yaml",
  "zod",
];
const { dependencies } = JSON.parse(await readFile("package.json", "utf8"));

const yamlAsData = {
  name: "yaml",
  setup: (bundler) =>
    bundler.onLoad({ filter: /\.yaml$/ }, async ({ path }) => ({
      contents: JSON.stringify(parse(await readFile(path, "utf8"), { merge: true })),
      loader: "json",
    })),
};

await rm("dist", { recursive: true, force: true });
const [workflows] = await Promise.all([
  bundleWorkflowCode({ workflowsPath: `${process.cwd()}/workflows/index.ts`, logger: new DefaultLogger("ERROR") }),
  build({
    entryPoints: {
      loopforge: "cli/main.ts",
      library: "cli/library.ts",
      keeper: "workers/keeper.ts",
      worker: "workers/local-worker.ts",
    },
    outdir: "dist",
    bundle: true,
    splitting: true,
    format: "esm",
    platform: "node",
    target: "node20",
    external: Object.keys(dependencies).filter((name) => !inlined.includes(name)),
    banner: { js: 'import{createRequire as $require}from"node:module";const require=$require(import.meta.url);' },
    plugins: [yamlAsData],
    loader: { ".css": "text" },
    minifySyntax: true,
    minifyWhitespace: true,
    logLevel: "warning",
  }),
  // It runs inside the sandbox, where only this one file is shown.
  build({
    entryPoints: ["activities/visual/browser.ts"],
    outfile: "dist/browser.mjs",
    bundle: true,
    format: "esm",
    platform: "node",
    target: "node20",
  }),
]);
await writeFile("dist/workflows.cjs", workflows.code);
await chmod("dist/loopforge.js", 0o755);
