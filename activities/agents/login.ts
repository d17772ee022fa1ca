import { realpathSync } from "node:fs";
import { join } from "node:path";
import type { Run } from "../evidence/run.ts";
import { readIfPresent, readUntrusted, replaceFile, unless } from "../files.ts";
import { isWithin } from "../sandbox/confinement.ts";
import type { Adapter, Environment } from "./adapter.ts";
import { adapterOf, agentsOf } from "./registry.ts";
import { parseSettings } from "./user-settings.ts";

const MAX_LOGIN_BYTES = 2 ** 20;

/** Copies the stored logins into an agent's private folder. The function that it gives keeps a refreshed token. */
export function lendLogins(adapter: Adapter, env: Environment, folder: string): () => void {
  const lent = Object.entries(adapter.logins(env)).flatMap(([name, path]) => {
    const text = readIfPresent(path);
    if (text !== null) replaceFile(join(folder, name), text);
    return text === null ? [] : { copy: join(folder, name), path, text };
  });
  return () => {
    for (const { copy, path, text } of lent) {
      const inside = isWithin(unless("ENOENT", () => realpathSync(copy)) ?? "", realpathSync(folder));
      const now = inside ? (readUntrusted(copy, MAX_LOGIN_BYTES)?.toString() ?? text) : text;
      // Only new values for the login that was there: the agent can neither empty it nor add another.
      const shape = (json: string): string =>
        Object.keys(parseSettings(".json", json))
          .filter((key) => key !== "last_refresh")
          .sort()
          .join();
      if (now !== text && shape(now) === shape(text) && readIfPresent(path) === text)
        replaceFile(realpathSync(path), now);
    }
  };
}

export function adapterSecrets(adapter: Adapter, env: Environment): string[] {
  const texts = [
    ...Object.values(adapter.logins(env)).map(readIfPresent),
    JSON.stringify(adapter.handedSettings?.(env) ?? {}),
  ];
  const stored = texts.flatMap((text) => text?.match(/(?<=(?:token|key|access|refresh)": ?")[^"]{12,}/gi) ?? []);
  return [...adapter.keys(env).flatMap((name) => env[name] ?? []), ...stored];
}

/** The keys and tokens of every agent that the run uses. */
export function loginSecrets({ contract, env }: Run): string[] {
  return agentsOf(contract)
    .flatMap((agent) => adapterOf(agent) ?? [])
    .flatMap((adapter) => adapterSecrets(adapter, env));
}
