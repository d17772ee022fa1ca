import { stripVTControlCharacters } from "node:util";

/** Text from users, repositories and models, with nothing left that a terminal would act on. */
export function plain(text: string): string {
  return stripVTControlCharacters(text).replace(/[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu, "");
}

export function printJson(value: unknown): void {
  const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  process.stdout.write(`${JSON.stringify(value, null, 2).replace(/[\u007f-\u009f]/g, escaped)}\n`);
}

/** Where a command's words for people go: with `--json`, stdout holds the one JSON value alone. */
export function streamFor(options: { json?: boolean }): NodeJS.WriteStream {
  return options.json ? process.stderr : process.stdout;
}

export function say(stream: NodeJS.WritableStream, ...lines: string[]): void {
  stream.write(lines.map((line) => `${plain(line)}\n`).join(""));
}

/** Writes to stdout no faster than it is read. */
export function writeOut(content: string | Uint8Array): Promise<void> {
  return new Promise((written) => process.stdout.write(content, () => written()));
}

/** Aborts at the first Ctrl-C or SIGTERM, so that the command can clean up. A second one ends it. */
export function interruption(): AbortSignal {
  const controller = new AbortController();
  for (const name of ["SIGINT", "SIGTERM"]) process.once(name, () => controller.abort());
  return controller.signal;
}
