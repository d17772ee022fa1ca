import { randomUUID } from "node:crypto";
import type { ZodType } from "zod";
import { digestOf } from "../evidence/signing.ts";

export interface Challenge {
  nonce: string;
  subject: string;
}

export function challengeFor(asked: unknown): Challenge {
  return { nonce: randomUUID(), subject: digestOf(asked) };
}

/** A control reply is exactly one JSON object, with nothing around it and with the request's nonce and subject. */
export function parseEnvelope<Value extends Challenge>(
  reply: string,
  schema: ZodType<Value>,
  { nonce, subject }: Challenge,
): { value: Value } | { invalid: string } {
  let json: unknown;
  try {
    json = JSON.parse(reply);
  } catch {
    return {
      invalid: reply.trim()
        ? "the reply was not exactly one JSON object with nothing around it"
        : "the reply was empty",
    };
  }
  if (keysIn(reply) !== keysIn(JSON.stringify(json))) return { invalid: "the reply gave one key twice" };
  const { data, error } = schema.safeParse(json);
  if (!data)
    return {
      invalid:
        `the reply had the wrong shape at ${error?.issues[0]?.path.join(".") || "its top"}: ${error?.issues[0]?.message}`.slice(
          0,
          300,
        ),
    };
  return data.nonce === nonce && data.subject === subject
    ? { value: data }
    : { invalid: "the reply had the wrong nonce or subject" };
}

function keysIn(json: string): number {
  return json.replace(/"(?:[^"\\]|\\.)*"/g, "").split(":").length;
}
