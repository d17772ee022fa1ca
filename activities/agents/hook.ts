import { once } from "node:events";
import { createServer, type Socket } from "node:net";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { clientCommand } from "../sandbox/relay.ts";
import type { Share } from "../sandbox/request.ts";
import type { Json } from "./adapter.ts";

/** The longest that advice may hold up a tool call. */
const PATIENCE_MS = 500;
const MAX_INPUT_BYTES = 8 * 2 ** 20;

/** The way into a running turn: after each tool call the CLI runs `command`, which asks `answer` what to tell the model. */
export async function openHook(
  share: Share,
  answer: (input: Json) => Promise<string | null>,
): Promise<{ command: string; close(): void }> {
  const sockets = new Set<Socket>();
  const server = createServer({ allowHalfOpen: true }, (socket) => {
    let text = "";
    sockets.add(
      socket
        .setEncoding("utf8")
        .on("error", () => {})
        .on("close", () => sockets.delete(socket)),
    );
    socket.on("data", (chunk) => {
      text += chunk;
      if (text.length > MAX_INPUT_BYTES) socket.destroy();
    });
    socket.on("end", async () => {
      const reply = async (): Promise<string> => {
        const input = JSON.parse(text);
        const additionalContext = await answer(input);
        return additionalContext
          ? JSON.stringify({ hookSpecificOutput: { hookEventName: input.hook_event_name, additionalContext } })
          : "";
      };
      socket.end(await Promise.race([reply().catch(() => ""), delay(PATIENCE_MS, "", { ref: false })]));
    });
  });
  await once(server.listen(join(share.path, "hook")), "listening");
  return {
    command: `{ ${clientCommand(`${share.at}/hook`)}; } 2>/dev/null || true`,
    close() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
