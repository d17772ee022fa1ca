/** The first line that says something, with no Markdown mark before it. */
export function titleOf(text: string, length: number): string {
  const line = (/\S.*/.exec(text)?.[0] ?? "").replace(/^(#+|[-*+](\s+\[.\])?)\s+/, "").trim();
  return line.length > length
    ? `${line
        .slice(0, length - 1)
        .toWellFormed()
        .trimEnd()}…`
    : line;
}

export function slugOf(text: string, length: number): string {
  const words = text
    .normalize("NFKD")
    .toLowerCase()
    .replace(/[\u0300-\u036f']/g, "")
    .replace(/[^a-z0-9]+/g, "-");
  return (words.length > length ? words.slice(0, length + 1).replace(/-[^-]*$/, "") : words)
    .slice(0, length)
    .replace(/^-|-$/g, "");
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

export function duration(ms: number): string {
  const seconds = Math.round(ms / 1000);
  if (seconds < 60) return `${ms < 10_000 ? (ms / 1000).toFixed(1) : seconds} s`;
  const [hours, minutes] = [Math.floor(seconds / 3_600), Math.floor(seconds / 60) % 60];
  return hours > 0
    ? `${hours} h${minutes ? ` ${minutes} min` : ""}`
    : `${minutes} min${seconds % 60 ? ` ${seconds % 60} s` : ""}`;
}

export function dollars(amount: number): string {
  return `$${amount.toFixed(2)}`;
}
