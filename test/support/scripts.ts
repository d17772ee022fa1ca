// Scripted agents and the repository that most tests use.

export const PLAIN = {
  "check.sh": 'grep -qx ok src/value.txt || { echo "FAIL value"; exit 1; }\n',
  "src/value.txt": "wrong\n",
};
export const FIX = "echo ok > src/value.txt";

/** A maker that does one thing in each attempt, and the last again and again. */
export function maker(...turns: string[]) {
  const cases = turns.map((turn, index) => `${index === turns.length - 1 ? "*" : index + 1})\n${turn}\n;;`);
  return { command: `case $LOOPFORGE_ATTEMPT in\n${cases.join("\n")}\nesac` };
}

/** Prints an envelope with these fields. */
export function envelope(fields: object) {
  return `printf '{"nonce":"%s","subject":"%s",%s' "$LOOPFORGE_NONCE" "$LOOPFORGE_SUBJECT" '${JSON.stringify(fields).slice(1)}'`;
}

export function reviewer(...findings: object[]) {
  return { command: envelope({ findings }) };
}

export function finding(verdict: string, more = {}) {
  return { verdict, file: "src/value.txt", line: 1, summary: "It looks odd", ...more };
}

/** Writes a file from a shell script. */
export function put(path: string, text: string) {
  return `mkdir -p "$(dirname '${path}')"; cat > '${path}' <<'END_OF_FILE'\n${text.replace(/\n$/, "")}\nEND_OF_FILE\n`;
}

export const NODE = {
  "package.json": JSON.stringify({ name: "sample", type: "module", scripts: { test: "node --test" } }),
  "src/sum.js": "export const sum = (a, b) => a - b;\n",
  "test/sum.test.js": `import assert from "node:assert/strict";
import test from "node:test";
import { sum } from "../src/sum.js";
test("adds zero", () => assert.equal(sum(2, 0), 2));
test("adds", () => assert.equal(sum(2, 3), 5));
`,
};
export const FIX_NODE = "sed -i 's/a - b/a + b/' src/sum.js";
