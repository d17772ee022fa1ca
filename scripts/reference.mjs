// Writes the references that follow from the code. A test fails when they are out of date.
import { writeFileSync } from "node:fs";
import * as z from "zod";
import { createProgram } from "../cli/commands.ts";
import { PlanFile, WatcherFile } from "../schemas/settings.ts";

const cell = (text) => text.replaceAll("|", "\\|");
const table = (head, rows) =>
  [head, head.map(() => "---"), ...rows].map((row) => `| ${row.map(cell).join(" | ")} |`).join("\n");
const schemaOf = (schema) => z.toJSONSchema(schema, { io: "input", unrepresentable: "any" });

function commandSections(command, path) {
  if (command.commands.length > 0)
    return command.commands.flatMap((inner) => commandSections(inner, [...path, inner.name()]));
  const args = command.registeredArguments
    .map((each) => (each.required ? ` <${each.name()}>` : ` [${each.name()}]`))
    .join("");
  const flags = command.options.map(({ flags: name, description, argChoices }) => [
    `\`${name}\``,
    `${description}${argChoices ? `: ${argChoices.join(", ")}` : ""}`,
  ]);
  return [
    `### \`${path.join(" ")}${args}\``,
    `${command.description()}.`,
    ...(flags.length > 0 ? [table(["Flag", "Meaning"], flags)] : []),
  ];
}

function shapeOf(node) {
  if (node.anyOf)
    return [...new Set(node.anyOf.filter((each) => each.type !== "boolean" || "const" in each).map(shapeOf))]
      .filter((shape, _, all) => !all.includes(`[${shape}]`))
      .join(" or ");
  if (node.enum || "const" in node) return (node.enum ?? [node.const]).join(" or ");
  if (node.type === "array") return `[${shapeOf(node.items)}]`;
  const keys = Object.entries(node.properties ?? {}).map(([key, inner]) =>
    inner.properties || inner.items?.properties ? `${key}: ${shapeOf(inner)}` : key,
  );
  return node.properties ? `{ ${keys.join(", ")} }` : (node.type ?? "text");
}

const keyTable = (entries) =>
  table(
    ["Key", "Shape", "Meaning"],
    entries.map(([key, node]) => [`\`${key}\``, `\`${shapeOf(node)}\``, node.description ?? ""]),
  );

export function references() {
  const [plan, watcher] = [schemaOf(PlanFile), schemaOf(WatcherFile)];
  const shared = Object.entries(plan.properties).filter(([key]) => key in watcher.properties);
  return {
    "settings.schema.json": `${JSON.stringify({ title: "LoopForge settings and plans", ...plan })}\n`,
    "docs/cli.md": `# Commands

\`run\` is an id or a unique prefix, and defaults to the repository's latest run. \`npm run docs\` writes this page.

## Exit codes

${table(
  ["`run`, `graph`, `wait`", "Meaning"],
  [
    ["0", "Completed, or started with `--detach`"],
    ["1", "Abandoned, stopped or cleanup-failed"],
    ["2", "Bad input or an unusable environment. No agent was called"],
    ["3", "Waiting for a person. On a terminal the question is asked in place"],
    ["130", "Paused"],
  ],
)}

\`merge\`, \`undo\` and \`verify\` exit with 1 when nothing landed or the evidence does not hold. Ctrl-C pauses a run; closing the terminal leaves it going.

## Environment

${table(
  ["Variable", "Meaning"],
  [
    ["`LOOPFORGE_HOME`", "State, keys and the local service. Default: the user's data folder"],
    [
      "`LOOPFORGE_TEMPORAL`, `LOOPFORGE_BWRAP`, `LOOPFORGE_SOCAT`",
      "The tools. Default: PATH, else installed into the user's cache. socat is optional, and saves time",
    ],
    ["`LOOPFORGE_IDLE_MS`", "How long the local service stays up with nothing open. Default: 30000"],
    ["`TEMPORAL_ADDRESS`, `LOOPFORGE_HUB`, `LOOPFORGE_KEY`, `LOOPFORGE_UI`", "See [Fleet](fleet.md)"],
  ],
)}

## Reference

${commandSections(createProgram(), []).join("\n\n")}
`,
    "docs/settings.md": `# Settings

Settings come from \`loopforge.yaml\` at the repository's root, then a loop file's front matter or a plan file, then flags. The later wins. Every key is optional, and an unknown key is an error with its line. Letter case in keys does not matter, and one item stands for a list of one. Times have units (\`90s\`, \`10m\`, \`8h\`). Paths and globs count from the root; a folder covers its contents, and \`!\` takes away.

For an editor, the package has \`settings.schema.json\`. \`npm run docs\` writes this page.

${keyTable(shared)}

A [plan](graphs.md) adds \`objective\` and \`tasks\`.

## Watchers

A [watcher](watchers.md) adds these.

${keyTable(Object.entries(watcher.properties).filter(([key]) => !(key in plan.properties)))}
`,
  };
}

if (process.argv[1]?.endsWith("reference.mjs"))
  for (const [path, text] of Object.entries(references())) writeFileSync(path, text);
