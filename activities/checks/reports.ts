import type { Case } from "../../schemas/observation.ts";

// Test reports, as lists of cases. `locate` gives the repository's file that a name stands for, if there is one.

type Locate = (name: string) => string | null;

interface XmlNode {
  [tag: string]: XmlNode[] | Record<string, string>;
}

export async function junitCases(xml: string, locate: Locate): Promise<Case[]> {
  const { XMLParser } = await import("fast-xml-parser");
  const options = { preserveOrder: true, ignoreAttributes: false, attributeNamePrefix: "", htmlEntities: true };
  const stopNodes = ["*.failure", "*.error", "*.system-out", "*.system-err"];
  const processEntities = { enabled: true, maxTotalExpansions: Infinity, maxExpandedLength: Infinity };
  const cases: Case[] = [];
  const visit = (nodes: XmlNode[], suites: string[]): void => {
    for (const node of nodes) {
      const { name = "", classname = "", file = "" } = (node[":@"] ?? {}) as Record<string, string>;
      if (node.testsuites) visit(node.testsuites as XmlNode[], suites);
      if (node.testsuite) visit(node.testsuite as XmlNode[], [...suites, name]);
      if (!node.testcase) continue;
      const has = (tag: string): boolean => (node.testcase as XmlNode[]).some((child) => tag in child);
      const status = has("skipped") ? "skipped" : has("failure") || has("error") ? "failed" : "passed";
      const own = locate(name);
      const group = own !== null || (classname === "" && file !== "" && status !== "passed");
      const id =
        own ?? [...suites.slice(classname ? 1 : 0), locate(classname) ?? classname, name].filter(Boolean).join(" > ");
      cases.push({ id, file: own ?? locate(file) ?? locate(classname), status, group });
    }
  };
  try {
    visit(new XMLParser({ ...options, stopNodes, processEntities }).parse(xml), []);
  } catch {
    // A report that cannot be read is an empty one, and that is no pass.
    return [];
  }
  return cases;
}

interface Point {
  name: string;
  ok: boolean;
  skip: boolean | string;
  todo: boolean | string;
  diag?: { location?: string; type?: string } | null;
}

/** The leaves of a TAP stream. A group counts as a case only where it fails by itself. */
export async function tapCases(text: string, locate: Locate): Promise<Case[]> {
  const { Parser } = await import("tap-parser");
  const collect = (events: [string, unknown][]): Case[] => {
    const cases: Case[] = [];
    let inner: Case[] | null = null;
    for (const [kind, value] of events) {
      if (kind === "child") inner = collect(value as [string, unknown][]);
      if (kind !== "assert") continue;
      const { name, ok, skip, todo, diag } = value as Point;
      const status = skip || todo ? "skipped" : ok ? "passed" : "failed";
      const own = locate(name);
      const id = own ?? (name || "unnamed");
      const file = own ?? locate(String(diag?.location ?? "").replace(/(:\d+)+$/, ""));
      for (const each of inner ?? []) cases.push({ ...each, id: `${id} > ${each.id}`, file: each.file ?? file });
      const explained = inner?.length && (ok || inner.some((each) => each.status === "failed"));
      if (!explained)
        cases.push({ id, file, status, group: own !== null || !!inner?.length || diag?.type === "suite" });
      inner = null;
    }
    return cases;
  };
  // A command may run several producers, one after the other.
  return text.split(/^(?=TAP version \d)/m).flatMap((stream) => collect(Parser.parse(stream) as [string, unknown][]));
}

export function lineCases(text: string, pattern: string): Case[] {
  return [...text.matchAll(new RegExp(pattern, "gm"))].map(({ groups = {} }) => ({
    id: groups.id ?? "",
    file: null,
    status: groups.passed ? "passed" : groups.failed ? "failed" : "skipped",
    group: false,
  }));
}

/** Numbers the cases that share a name, in their order. */
export function withUniqueIds(cases: Case[]): Case[] {
  const counts = new Map<string, number>();
  return cases.map((each) => {
    const count = (counts.get(each.id) ?? 0) + 1;
    counts.set(each.id, count);
    return count === 1 ? each : { ...each, id: `${each.id} (${count})` };
  });
}
