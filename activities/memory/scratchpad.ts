import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Artifact } from "../../schemas/primitives.ts";
import { loginSecrets } from "../agents/login.ts";
import { keepContent, readArtifact } from "../evidence/artifacts.ts";
import type { Run } from "../evidence/run.ts";
import { readUntrusted, replaceFile } from "../files.ts";
import { confinementOf } from "../sandbox/confinement.ts";
import { maskSecrets, secretsOf } from "../sandbox/environment.ts";
import { shareOf } from "../sandbox/kind.ts";
import type { Share } from "../sandbox/request.ts";

const MAX_NOTES = 16_000;

/** The maker's notes. They lie outside the tree, and travel between hosts as an artifact. */
export interface Scratchpad {
  share: Share;
  /** The file, as the maker sees it. */
  at: string;
  read(): string;
  keep(): Artifact | null;
}

export function openScratchpad(run: Run, folder: string, earlier: Artifact | null): Scratchpad {
  const confinement = confinementOf(run);
  const share = shareOf(confinement, "notes", join(folder, "notes"), "write");
  const path = join(share.path, "scratchpad.md");
  if (!existsSync(share.path)) replaceFile(path, earlier ? readArtifact(run, earlier) : "");
  const read = (): string => {
    const text =
      readUntrusted(path, 2 ** 20)
        ?.toString()
        .trim() ?? "";
    return text && maskSecrets(text, secretsOf(confinement, loginSecrets(run))).slice(-MAX_NOTES);
  };
  return {
    share,
    at: join(share.at, "scratchpad.md"),
    read,
    keep: () => (read() ? keepContent(run, "notes.md", read()) : null),
  };
}
