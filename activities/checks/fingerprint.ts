import { isFailureLine } from "./excerpt.ts";

// A check with no report says what failed only in its output. Its wording is the program's to change, so only the
// words that the checks themselves use count, with the numbers that stand beside them.

const NOISE = [
  /\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d)?[.,]?\d*(?:Z|[+-]\d\d:?\d\d)?)?/g,
  /\b\d\d?:\d\d:\d\d[.,]?\d*/g,
  /\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? +(?:\w{3} +\d+|\d+ +\w{3})/g,
  /\b\d+(?:\.\d+)? ?(?:[nµum]?s|secs?|seconds?|min)\b|\b\d+\.\d+\b/g,
  /\b(?:0x)?(?=[a-f-]*\d)[0-9a-f][0-9a-f-]{5,}\b|\d{4,}/gi,
  /(?:\/var)?\/tmp\/\S+/g,
  /\b(?:pid|id|port|seed|run|try|attempt|request|thread)\b[ :=#]*[\w-]*\d[\w-]*/gi,
  /\b(?:got|actual|received|but was|but found)\b.*/gi,
];
const FILLER = new Set(
  "a an the is are was were be it its of in on at to for and or but not no did does do still again this that with has have ok fail fails failed failing failure error errors wrong broken bad check test tests expected".split(
    " ",
  ),
);
const NAMED = /\b(?:fail(?:ed|ure)?|missing|not ok)\b[\s:-]+([\w./-]+)\s*(?::|$)/i;
const PLACE = /([\w./-]+\.\w+)(?::|", line |: line )(\d+)(?::\d+)?/g;
const MAX_LINES = 2_000;
/** In an output this short, any line may be the one that says what failed. */
const SHORT_LOG = 100;

export function wordsOf(text: string): string[] {
  return text.toLowerCase().match(/\p{L}+|\d+/gu) ?? [];
}

/** The names that stand alone after a word such as FAIL. */
export function namedFailures(lines: string[]): string[] {
  return [...new Set(lines.slice(-MAX_LINES).flatMap((line) => NAMED.exec(quieted(line))?.[1] ?? []))].filter((name) =>
    /\p{L}/u.test(name),
  );
}

export function quieted(line: string): string {
  return NOISE.reduce((text, noise) => text.replace(noise, " "), line.slice(0, 500).replace(PLACE, "$1"));
}

/** What the output names as failed, whatever its wording, times and ids. */
export function failureNames(lines: string[], vocabulary: Set<string>, isOracle: (path: string) => boolean): string[] {
  const failures = lines.filter(isFailureLine);
  const names = new Set<string>();
  for (const line of lines.slice(-MAX_LINES)) {
    for (const [, path = "", number] of line.slice(0, 500).matchAll(PLACE))
      if (isOracle(path)) names.add(`${path.split("/").at(-1)}:${number}`);
  }
  for (const line of (failures.length > 0 && lines.length > SHORT_LOG ? failures : lines).slice(-MAX_LINES)) {
    const quiet = quieted(line);
    const words = wordsOf(quiet);
    const known = (word?: string): boolean => word !== undefined && !/^\d/.test(word) && vocabulary.has(word);
    const kept = words.filter((word, at) =>
      /^\d/.test(word) ? known(words[at - 1]) || known(words[at + 1]) || words.length === 1 : known(word),
    );
    const named = wordsOf(NAMED.exec(quiet)?.[1] ?? "");
    const name = [...new Set([...kept, ...named])]
      .filter((word) => !FILLER.has(word))
      .sort()
      .join(" ");
    if (name) names.add(name);
  }
  return [...names].sort();
}
