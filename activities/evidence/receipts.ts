import type { Binding, Receipt, Unsealed } from "../../schemas/receipt.ts";
import { digestOf, isSigned, signDigest } from "./signing.ts";

export function seal<R extends Receipt>(binding: Binding, body: Unsealed<R>): R {
  const content = { ...body, binding, at: Date.now() };
  const id = digestOf(content);
  return { ...content, id, signature: signDigest(id) } as R;
}

export function isIntact({ id, signature, ...content }: Receipt): boolean {
  return digestOf(content) === id && isSigned(id, signature);
}
