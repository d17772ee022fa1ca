import { once } from "node:events";
import { rmSync } from "node:fs";
import { connect, createServer } from "node:net";
import { createInterface } from "node:readline";
import type { Engine } from "../activities/engine.ts";
import { UserError } from "../schemas/user-error.ts";

// The CLI asks the local worker over a private socket, which spares it a fifth of a second of loading Temporal's client.

export interface Service extends Engine {
  /** Answers once the run has ended. The connection breaks if the worker dies first. */
  attend(id: string): Promise<void>;
  /** Keeps the service up this much longer, even with nothing open. */
  linger(ms: number): Promise<void>;
  /** Pauses every running run and exits. Gives their ids. */
  down(): Promise<string[]>;
}

type Reply = { result: unknown } | { error: string; fix: string | null };

/** The worker is not there, or went away before it answered. */
export class ServiceGone extends Error {}

export async function serve(path: string, service: Service): Promise<void> {
  rmSync(path, { force: true });
  const server = createServer((socket) => {
    socket.on("error", () => {});
    createInterface({ input: socket })
      .on("error", () => {})
      .once("line", async (line) => socket.end(`${JSON.stringify(await answer(service, line))}\n`));
  });
  await once(server.listen(path), "listening");
}

export function request<Method extends keyof Service>(
  path: string,
  method: Method,
  args: Parameters<Service[Method]>,
  signal?: AbortSignal,
): Promise<Awaited<ReturnType<Service[Method]>>> {
  return new Promise((resolve, reject) => {
    let text = "";
    const socket = connect({ path, signal }).setEncoding("utf8");
    socket.write(`${JSON.stringify({ method, args })}\n`);
    socket.on("error", () => {}).on("data", (chunk) => (text += chunk));
    socket.on("close", () => {
      if (!text.endsWith("\n")) return reject(new ServiceGone());
      const reply: Reply = JSON.parse(text);
      if ("result" in reply) return resolve(reply.result as Awaited<ReturnType<Service[Method]>>);
      reject(reply.fix === null ? new ServiceGone(reply.error) : new UserError(reply.error, reply.fix));
    });
  });
}

async function answer(service: Service, line: string): Promise<Reply> {
  try {
    const { method, args }: { method: keyof Service; args: unknown[] } = JSON.parse(line);
    return { result: (await (service[method] as (...args: unknown[]) => Promise<unknown>)(...args)) ?? null };
  } catch (error) {
    return { error: (error as Error).message, fix: error instanceof UserError ? error.fix : null };
  }
}
