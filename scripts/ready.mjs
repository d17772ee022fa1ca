// Brings a clone to the point where it can run: installs and builds whatever is missing or out of date.
import { execFileSync } from "node:child_process";
import { readdirSync, statSync } from "node:fs";

const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const run = (file, ...args) => execFileSync(file, args, { stdio: ["ignore", process.stderr, process.stderr] });

if (changedAt("node_modules/.package-lock.json") < changedAt("package-lock.json")) {
  console.error("Installing dependencies …");
  run("npm", "ci", "--include=dev", "--ignore-scripts", "--no-audit", "--no-fund");
}
const sources = ["activities", "cli", "schemas", "workers", "workflows", "scripts"].flatMap((folder) =>
  readdirSync(folder, { recursive: true }).map((file) => `${folder}/${file}`),
);
if ([...sources, "package-lock.json"].some((path) => changedAt(path) > changedAt("dist/workflows.cjs"))) {
  console.error("Building …");
  run(process.execPath, "scripts/build.mjs");
}
