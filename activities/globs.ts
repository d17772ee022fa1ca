import picomatch from "picomatch";

export type Matcher = (path: string) => boolean;

/** Matches paths from the repository's root. A folder covers what is in it, and a leading `!` takes away. */
export function matcher(globs: string[]): Matcher {
  const compile = (list: string[]): Matcher => {
    const clean = list
      .map((glob) => glob.replace(/^(\.?\/)+/, "").replace(/\/+$/, "") || "**")
      .map((glob) => (glob === "." ? "**" : glob));
    if (clean.includes("**")) return () => true;
    if (clean.length === 0) return () => false;
    // One expression for all of them. `s` lets a wildcard match a line break, which a file's name may hold.
    const patterns = clean.flatMap((glob) => (glob.endsWith("**") ? [glob] : [glob, `${glob}/**`]));
    const sources = patterns.map((glob) => picomatch.makeRe(glob, { dot: true, fastpaths: false }).source);
    const expression = new RegExp(sources.join("|"), "s");
    const literal = new Set(clean);
    return (path) => literal.has(path) || expression.test(path);
  };
  const taken = globs.filter((glob) => !glob.startsWith("!"));
  const included = compile(taken.length === 0 && globs.length > 0 ? ["**"] : taken);
  const excluded = compile(globs.filter((glob) => glob.startsWith("!")).map((glob) => glob.slice(1)));
  return (path) => included(path) && !excluded(path);
}
