import type { Control } from "../../schemas/decision.ts";
import { digestOf, isSigned, signDigest } from "./signing.ts";

/** A control, signed for one run. The kernel takes each control's id once, so the token works once. */
export function proveControl(run: string, control: Control): string {
  return `${Buffer.from(JSON.stringify(control)).toString("base64url")}.${signDigest(digestOf({ run, control }))}`;
}

/** The control in a token, or null unless this installation's key made the token for this run. */
export function provenControl(run: string, token: string): Control | null {
  const [body = "", signature = ""] = token.trim().split(".");
  try {
    const control: Control = JSON.parse(Buffer.from(body, "base64url").toString());
    return isSigned(digestOf({ run, control }), signature) ? control : null;
  } catch {
    return null;
  }
}
