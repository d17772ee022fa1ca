import { createHash, createPrivateKey, generateKeyPairSync, type KeyObject, sign, verify } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import canonicalize from "canonicalize";
import { UserError } from "../../schemas/user-error.ts";
import { createFile } from "../files.ts";
import { home } from "../installation.ts";

export function sha256(content: string | Uint8Array): string {
  return createHash("sha256").update(content).digest("hex");
}

/** The digest of a JSON value, whatever the order of its keys. */
export function digestOf(value: unknown): string {
  return sha256(canonicalize(value) ?? "null");
}

export function signDigest(digest: string): string {
  return sign(null, Buffer.from(digest), installationKey()).toString("base64url");
}

export function isSigned(digest: string, signature: string): boolean {
  return verify(null, Buffer.from(digest), installationKey(), Buffer.from(signature, "base64url"));
}

/** Writes a new key, and returns false if the file is already there. */
export function createKey(path: string): boolean {
  return createFile(path, generateKeyPairSync("ed25519").privateKey.export({ type: "pkcs8", format: "pem" }));
}

export function keyPath(): string {
  return process.env.LOOPFORGE_KEY || home("key");
}

const keys = new Map<string, KeyObject>();

function installationKey(): KeyObject {
  const path = keyPath();
  const key = keys.get(path) ?? readKey(path);
  keys.set(path, key);
  return key;
}

function readKey(path: string): KeyObject {
  if (!process.env.LOOPFORGE_KEY && !existsSync(path)) createKey(path);
  try {
    return createPrivateKey(readFileSync(path));
  } catch (error) {
    throw new UserError(
      `The key ${path} cannot be used: ${(error as Error).message}`,
      "Restore it, or make a fleet's key with `loopforge init --key FILE` and name it in LOOPFORGE_KEY.",
    );
  }
}
