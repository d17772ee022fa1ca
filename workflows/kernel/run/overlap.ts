const WILDCARD = /[*?[\]{}()!]/;

/** Whether two scopes may share a file. It judges by the globs' literal ends, and says yes when in doubt. */
export function scopesOverlap(a: string[] | null, b: string[] | null): boolean {
  if (a === null || b === null) return false;
  const included = (scope: string[]): string[] => scope.filter((glob) => !glob.startsWith("!"));
  return included(a).some((one) => included(b).some((other) => globsOverlap(one, other)));
}

/** Whether a glob starts inside one of the scope's. The gate holds a change to both, whatever this says. */
export function liesWithin(glob: string, scope: string[]): boolean {
  const included = scope.filter((other) => !other.startsWith("!"));
  const inside = (other: string): boolean => literalEnds(glob).start.startsWith(literalEnds(other).start);
  return (
    glob.startsWith("!") || (!/^\/|(^|\/)\.\.(\/|$)/.test(glob) && (included.length === 0 || included.some(inside)))
  );
}

function globsOverlap(a: string, b: string): boolean {
  const [one, other] = [literalEnds(a), literalEnds(b)];
  if (one.literal && other.literal) return `${a}/`.startsWith(`${b}/`) || `${b}/`.startsWith(`${a}/`);
  if (!one.start.startsWith(other.start) && !other.start.startsWith(one.start)) return false;
  // An end may name a folder, and then says nothing of the files in it. Only extensions tell two globs apart.
  const extensions = [one, other].every(({ literal, end }) => !literal && /\.\w+$/.test(end));
  return !extensions || one.end.endsWith(other.end) || other.end.endsWith(one.end);
}

function literalEnds(glob: string): { literal: boolean; start: string; end: string } {
  const parts = glob.split(WILDCARD);
  const literal = parts.length === 1;
  return { literal, start: literal ? `${glob}/` : (parts[0] ?? ""), end: parts.at(-1) ?? "" };
}
