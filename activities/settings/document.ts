import { isMap, isNode, isScalar, LineCounter, parseDocument } from "yaml";
import * as z from "zod";
import { UserError } from "../../schemas/user-error.ts";

type Path = PropertyKey[];
type Issue = z.core.$ZodIssue;

export interface Parsed<Value> {
  value: Value;
  /** `file:line` of the value at a path. */
  where(path: Path): string;
}

/** Keys whose values are names of ours, in which case does not matter. */
const NAMED_VALUES = /^(agent|reviewer|planner|triage|use|independence|sandbox|pick|report|colorScheme|authors)$/;
/** Keys whose numbers may come in quotes. */
const NUMBERS = /^(attempts|cost|tokens|parallel|candidates|limit|bytes|perPass|concurrency|monthlyCap|breatherAfter)$/;
/** Maps whose keys are the user's own. */
const OWN_KEYS = /^env$/;
const REFERENCE = "See docs/settings.md.";

/** Reads YAML settings. Every complaint has its line. `firstLine` is where the text starts in its file. */
export function parseYaml<Value>(text: string, schema: z.ZodType<Value>, file: string, firstLine = 1): Parsed<Value> {
  const lineCounter = new LineCounter();
  const document = parseDocument(text.replace(/\r\n?/g, "\n"), { lineCounter, prettyErrors: false, merge: true });
  const at = (offset: number): string =>
    `${file}:${lineCounter.linePos(offset).line + firstLine - 1} (line ${lineCounter.linePos(offset).line + firstLine - 1})`;
  const [broken] = document.errors;
  if (broken) {
    const fix =
      broken.code === "TAB_AS_INDENT"
        ? "Indent with spaces."
        : "Correct the YAML. Put quotes around a value that holds `: ` or starts with `*`, `[` or `{`.";
    throw new UserError(`${at(broken.pos[0])}: ${broken.message}`, fix);
  }
  const where = (path: Path): string => {
    let node: unknown = document.contents;
    let offset = isNode(node) ? (node.range?.[0] ?? 0) : 0;
    for (const key of path) {
      const pair = isMap(node)
        ? node.items.find((item) => isScalar(item.key) && plainKey(`${item.key.value}`) === plainKey(String(key)))
        : undefined;
      node = pair ? pair.value : (node as { items?: unknown[] } | null)?.items?.[key as number];
      const marked = pair?.key ?? node;
      if (isNode(marked)) offset = marked.range?.[0] ?? offset;
    }
    return at(offset);
  };
  let data: unknown;
  try {
    data = document.toJS({ maxAliasCount: 10_000 }) ?? {};
  } catch (error) {
    throw new UserError(
      `${file}: ${(error as Error).message}`,
      'Put quotes around a glob that starts with `*`, as in "*.ts".',
    );
  }
  return { value: validate(data, schema, where), where };
}

export function validate<Value>(data: unknown, schema: z.ZodType<Value>, where: (path: Path) => string): Value {
  const plain = schema.safeParse(data);
  if (plain.success) return plain.data;
  const keys = keysOf(schema);
  const { data: value, error } = schema.safeParse(
    tidied(data, new Map(keys.map((key) => [plainKey(key), key])), [], where),
  );
  if (!error) return value;
  const issue = likeliest(error.issues, []);
  if (issue.code !== "unrecognized_keys") {
    const name = issue.path.filter((part) => typeof part === "string").join(".") || "the file";
    const message = issue.message
      .replace(/^Invalid input: expected \w+, received undefined/, "is missing")
      .replace(/^Invalid (input|option): /, "is wrong: ")
      .replace(/^Too \w+: /, "is out of range: ");
    throw new UserError(`${where(issue.path)}: \`${name}\` ${message}.`, REFERENCE);
  }
  const [key = ""] = issue.keys;
  const [near] = keys
    .filter((other) => other !== key && distance(plainKey(key), plainKey(other)) <= Math.min(2, key.length / 3))
    .sort((a, b) => distance(key, a) - distance(key, b));
  throw new UserError(
    `${where([...issue.path, key])}: unknown key \`${key}\`.`,
    near ? `Did you mean \`${near}\`?` : `Remove it. ${REFERENCE}`,
  );
}

/** Of a union's complaints, those of the form that the value came nearest to. */
function likeliest(issues: Issue[], prefix: Path): Issue {
  const issue = issues.find(({ code }) => code === "unrecognized_keys") ?? (issues[0] as Issue);
  const path = [...prefix, ...issue.path];
  if (issue.code !== "invalid_union" || issue.errors.length === 0) return { ...issue, path };
  const options = issue.errors.map((each) => ({ issue: likeliest(each, path), count: each.length }));
  const score = ({ issue: { code, path: inner, ...rest }, count }: (typeof options)[number]): number =>
    inner.length * 100 +
    (code === "invalid_type" ? 0 : code === "invalid_value" ? 20 + ("values" in rest ? rest.values.length : 0) : 50) -
    count -
    ("keys" in rest ? rest.keys.length : 0);
  return options.reduce((best, other) => (score(other) > score(best) ? other : best)).issue;
}

/** Keys in any letter case become ours, and a key with nothing after it is left out. */
function tidied(data: unknown, keys: Map<string, string>, path: Path, where: (path: Path) => string): unknown {
  const parent = String(path.findLast((part) => typeof part === "string"));
  if (typeof data === "string" && NUMBERS.test(parent) && /^\d+(\.\d+)?$/.test(data)) return Number(data);
  if (typeof data === "string") return NAMED_VALUES.test(parent) ? data.toLowerCase() : data;
  if (Array.isArray(data)) return data.map((item, index) => tidied(item, keys, [...path, index], where));
  if (typeof data !== "object" || data === null || OWN_KEYS.test(parent)) return data;
  const result: Record<string, unknown> = {};
  for (const [written, value] of Object.entries(data)) {
    const key = keys.get(plainKey(written)) ?? written;
    if (Object.hasOwn(result, key))
      throw new UserError(`${where([...path, written])}: \`${key}\` is given twice.`, "Keep one of them.");
    if (value !== null || !keys.has(plainKey(written))) result[key] = tidied(value, keys, [...path, key], where);
  }
  return result;
}

function keysOf(schema: z.ZodType): string[] {
  const collect = (node: unknown): string[] =>
    typeof node === "object" && node !== null
      ? [...Object.keys((node as { properties?: object }).properties ?? {}), ...Object.values(node).flatMap(collect)]
      : [];
  return [...new Set(collect(z.toJSONSchema(schema, { io: "input", unrepresentable: "any" })))];
}

function plainKey(key: string): string {
  return key.toLowerCase().replace(/[-_]/g, "");
}

function distance(a: string, b: string): number {
  let row = Array.from({ length: b.length + 1 }, (_, index) => index);
  for (const [i, letter] of [...a.slice(0, 60)].entries()) {
    const next = [i + 1];
    for (let j = 0; j < b.length; j++) {
      const swapped = letter === b[j - 1] && a[i - 1] === b[j];
      next.push(
        Math.min((next[j] ?? 0) + 1, (row[j + 1] ?? 0) + 1, (row[j] ?? 0) + Number(letter !== b[j] && !swapped)),
      );
    }
    row = next;
  }
  return row.at(-1) ?? 0;
}
