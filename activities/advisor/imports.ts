import { basename, dirname, join } from "node:path";
import { type Language, languageOf } from "./structure.ts";

/** The name that a file is imported by, as a path: with no extension, and its folder's where it stands for that. */
export function moduleOf(path: string): string {
  const language = languageOf(path);
  const bare = path.replace(/\.\w+$/, "");
  return language?.folders || language?.index?.includes(basename(bare)) ? dirname(bare) : bare;
}

/** Whether the import of `name` in `importer` means the file `target`. */
export function refersTo(importer: string, name: string, target: string): boolean {
  const language = languageOf(importer);
  if (
    !language ||
    language.separator !== languageOf(target)?.separator ||
    language.folders !== languageOf(target)?.folders
  )
    return false;
  const module = moduleOf(target);
  if (language.folders) return `/${name}`.endsWith(`/${module}`);
  const relative = language.relative !== undefined && new RegExp(language.relative).test(name);
  if (language.onlyRelative) {
    const path = join(dirname(importer), name).replace(/\/$/, "");
    return (
      relative &&
      [path, path.replace(/\.\w+$/, "")].some((each) => each === module || each === target.replace(/\.\w+$/, ""))
    );
  }
  // The last parts of a name may be things inside the file.
  return prefixesOf(language, name).some((path) =>
    relative ? join(dirname(importer), upwards(name), path) === module : `/${module}`.endsWith(`/${path}`),
  );
}

function prefixesOf({ separator }: Language, name: string): string[] {
  const parts = name.split(separator).filter(Boolean);
  return parts.map((_, index) => parts.slice(0, index + 1).join("/")).slice(-2);
}

/** Each leading dot after the first goes up one folder. */
function upwards(name: string): string {
  return "../".repeat(Math.max(0, (/^\.+/.exec(name)?.[0].length ?? 1) - 1));
}
