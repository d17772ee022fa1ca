import { delimiter, join, resolve } from "node:path";
import { readIfPresent } from "../files.ts";
import { perObject } from "../memo.ts";
import { expandHome, userHome } from "./confinement.ts";
import type { Confinement } from "./request.ts";

export const CERTIFICATE_VARIABLES = [
  "SSL_CERT_FILE",
  "SSL_CERT_DIR",
  "NODE_EXTRA_CA_CERTS",
  "REQUESTS_CA_BUNDLE",
  "CURL_CA_BUNDLE",
];
const BASE = ["PATH", "USER", "LOGNAME", "LANG", "LC_ALL", "LC_CTYPE", "TZ", ...CERTIFICATE_VARIABLES];
/** The worker's proxy goes through the user's, where there is one. No sandbox gets these. */
export const PROXY_VARIABLES = ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy"];

/** Shorter values are too likely to be ordinary text. */
const SHORTEST_SECRET = 6;

type Chosen = Pick<Confinement, "env" | "envNames" | "presets">;

export function pickVariables(env: NodeJS.ProcessEnv, names: string[]): Record<string, string> {
  return Object.fromEntries(names.flatMap((name) => (env[name] === undefined ? [] : [[name, env[name]]])));
}

/** The variables that every sandbox of a run gets. */
export function allowedEnvironment(confinement: Chosen): Record<string, string> {
  const { env, envNames, presets } = confinement;
  const names = [...BASE, ...presets.flatMap((preset) => [...preset.env, ...preset.registries.env]), ...envNames];
  return { ...pickVariables(env, names), HOME: userHome(confinement) };
}

/** The environment of a command that sees its tree at `root`. */
export function environmentAt(root: string, confinement: Confinement): Record<string, string> {
  const allowed = allowedEnvironment(confinement);
  const own = confinement.presets.flatMap(({ path }) => path);
  const folders = new Set([confinement.subfolder, ""].flatMap((start) => own.map((path) => join(root, start, path))));
  const PATH = [...folders, allowed.PATH ?? "/usr/bin:/bin"].join(delimiter);
  return { TERM: "dumb", NO_COLOR: "1", ...registriesOf(confinement).env, ...allowed, PATH };
}

/** The package registries that the user's package managers are set to, and the variables that say so inside. */
export const registriesOf: (confinement: Confinement) => { hosts: string[]; env: Record<string, string> } = perObject(
  (confinement) => {
    const hosts: string[] = [];
    const env: Record<string, string> = {};
    for (const { registries } of confinement.presets) {
      const urls = registries.env.flatMap((name) => urlsIn(confinement.env[name] ?? ""));
      for (const { file, pattern, as } of registries.files) {
        const text = readIfPresent(resolve(confinement.checkout, expandHome(file, confinement))) ?? "";
        const found = [...text.matchAll(new RegExp(pattern, "gm"))].flatMap((match) => urlsIn(match[1] ?? ""));
        if (as && found[0]) env[as] = `${found[0].origin}${found[0].pathname}`;
        urls.push(...found);
      }
      hosts.push(...registries.hosts, ...urls.map(({ host }) => host));
    }
    return { hosts: [...new Set(hosts)], env };
  },
);

export function urlsIn(text: string): URL[] {
  return (text.match(/https?:\/\/[^\s,|"'<]+/g) ?? []).filter((url) => URL.canParse(url)).map((url) => new URL(url));
}

/** The values of the variables that the user passed through, which may be secret. */
export function secretsOf({ env, envNames }: Chosen, more: string[] = []): string[] {
  const values = [...Object.values(pickVariables(env, envNames)), ...more];
  const parts = values.flatMap((value) => [...value.split("\n"), /:\/\/[^:/]*:([^@]+)@/.exec(value)?.[1] ?? ""]);
  const forms = parts.flatMap((part) => [part, JSON.stringify(part).slice(1, -1)]);
  return [...new Set(forms)].filter(({ length }) => length >= SHORTEST_SECRET).sort((a, b) => b.length - a.length);
}

export function maskSecrets(text: string, secrets: string[]): string {
  return secrets.reduce((masked, secret) => masked.replaceAll(secret, "[secret]"), text);
}
