import { createHash } from "node:crypto";
import { createReadStream, readFileSync, statSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { pipeline } from "node:stream/promises";
import type { Artifact } from "../../schemas/primitives.ts";
import { makeFolder, replaceFile } from "../files.ts";
import type { Run } from "./run.ts";
import { sha256 } from "./signing.ts";

type Folder = Pick<Run, "dir">;

/** Where to stream a log, to be kept with `keepFile` once it is complete. */
export function logPath(run: Folder, name: string): string {
  const path = join(run.dir, "logs", `${name}.log`);
  makeFolder(dirname(path));
  return path;
}

/** Names a finished file inside the run's folder. It must not change afterwards. */
export async function keepFile(run: Folder, path: string): Promise<Artifact> {
  const hash = createHash("sha256");
  await pipeline(createReadStream(path), hash);
  return { path: relative(run.dir, path), digest: hash.digest("hex"), bytes: statSync(path).size };
}

/** Stores content under its digest. `name` ends the file's name, as in `feedback.md`. */
export function keepContent(run: Folder, name: string, content: string | Uint8Array): Artifact {
  const digest = sha256(content);
  const path = join("artifacts", `${digest.slice(0, 16)}-${name}`);
  replaceFile(join(run.dir, path), content);
  return { path, digest, bytes: Buffer.byteLength(content) };
}

export function artifactPath(run: Folder, artifact: Artifact): string {
  const path = join(run.dir, artifact.path);
  if (!/^(artifacts|logs)\//.test(relative(run.dir, path))) throw new Error(`${artifact.path} is not an artifact`);
  return path;
}

export function readArtifact(run: Folder, artifact: Artifact): Buffer {
  const content = readFileSync(artifactPath(run, artifact));
  if (sha256(content) !== artifact.digest) throw new Error(`${artifact.path} is not what its receipt recorded`);
  return content;
}

/** Every artifact that a receipt, event or effect names. */
export function artifactsIn(value: unknown): Artifact[] {
  if (typeof value !== "object" || value === null) return [];
  if ("path" in value && "digest" in value && "bytes" in value) return [value as Artifact];
  return Object.values(value).flatMap(artifactsIn);
}
