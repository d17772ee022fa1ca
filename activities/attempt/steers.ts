import type { Steer } from "../../schemas/decision.ts";
import { renderPrompt } from "../agents/prompt.ts";

/** What people have said to each turn that is running here, and that its maker has not been told yet. */
const inboxes = new Map<string, string[]>();

/** A steer that finds no turn running is not lost: every later prompt has it. */
export function passSteer(owner: string, steer: Steer): void {
  inboxes.get(owner)?.push(steer.text);
}

export function openSteers(owner: string): { take(): string | null; close(): void } {
  const inbox: string[] = [];
  inboxes.set(owner, inbox);
  return {
    take: () => (inbox.length > 0 ? renderPrompt("steer", { steers: inbox.splice(0) }) : null),
    close: () => void inboxes.delete(owner),
  };
}
