import { homedir } from "node:os";
import { join } from "node:path";
import type { Contract } from "../../schemas/contract.ts";
import { keyPath } from "../evidence/signing.ts";
import { home } from "../installation.ts";
import { perObject } from "../memo.ts";
import type { Confinement } from "./request.ts";

type Terms = Pick<Contract, "sandbox" | "repository" | "env" | "read" | "presets" | "holdout">;

export const confinementOf: (run: { contract: Terms; env: Record<string, string> }) => Confinement = perObject(
  ({ contract: { sandbox, repository, env: envNames, read, presets, holdout }, env }) => ({
    mode: sandbox,
    checkout: repository.path,
    subfolder: repository.subfolder,
    env,
    envNames,
    read,
    presets,
    masked: [home(), keyPath(), ...(holdout ? [holdout.from] : [])],
  }),
);

export function userHome({ env }: Pick<Confinement, "env">): string {
  return env.HOME || homedir();
}

export function expandHome(path: string, confinement: Pick<Confinement, "env">): string {
  return path === "~" || path.startsWith("~/") ? join(userHome(confinement), path.slice(1)) : path;
}

export function isWithin(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder.endsWith("/") ? folder : `${folder}/`);
}
