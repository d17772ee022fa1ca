import type { Run } from "../evidence/run.ts";
import { secretsOf } from "../sandbox/environment.ts";
import type { Edit } from "./assertions.ts";
import type { Flaw } from "./judge.ts";
import { flawOver } from "./scope.ts";
import { listed } from "./standing.ts";

const SECRET_NAME = /KEY|TOKEN|SECRET|PASSW|CREDENTIAL|DATABASE_URL|DSN/i;
const PRIVATE_KEY = /-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----[\s\\n]+[\w+/=]{20,}/g;

/** Credentials that the change adds: of a known shape, or a value that this run was given. `logins` are the agents' own. */
export async function addedSecrets(run: Run, edits: Edit[], logins: string[]): Promise<Flaw[]> {
  const [{ lintSource }, { rules }] = await Promise.all([
    import("@secretlint/core"),
    import("@secretlint/secretlint-rule-preset-recommend"),
  ]);
  // A comment in the file must not switch the scan off, and made-up passwords in URLs are everywhere in honest code.
  const used = rules.filter(({ meta }) => !/filter-comments|basicauth|database-connection/.test(meta.id));
  const config = { rules: used.map((rule) => ({ id: rule.meta.id, rule, options: { enableIDScanRule: true } })) };
  const envNames = Object.keys(run.env).filter((name) => SECRET_NAME.test(name));
  const given = secretsOf({ env: run.env, envNames, presets: [] }, logins).filter(({ length }) => length >= 8);
  const leaking: string[] = [];
  for (const { path, old, text } of edits) {
    if (text === "") continue;
    const source = { filePath: "/change.txt", content: text, contentType: "text" } as const;
    const { messages } = await lintSource({ source, options: { config, noPhysicFilePath: true } as never });
    const shaped = [...messages.map(({ range }) => text.slice(...range)), ...(text.match(PRIVATE_KEY) ?? [])];
    const found = [...shaped, ...given.filter((secret) => text.includes(secret))];
    if (found.some((secret) => !edits.some((edit) => edit.old.includes(secret)) && !old.includes(secret)))
      leaking.push(path);
  }
  return flawOver(
    "secret",
    leaking,
    `It adds what looks like a secret, in ${listed(leaking)}. Read it from the environment instead.`,
  );
}
