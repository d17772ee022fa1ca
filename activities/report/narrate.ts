import type { JournalEntry } from "../../schemas/event.ts";
import type { AgentCall, CheckResult } from "../../schemas/observation.ts";
import type { VerificationReceipt } from "../../schemas/receipt.ts";
import { listed } from "../checks/standing.ts";
import { counted, dollars, duration, titleOf } from "./words.ts";

/** What an event means to a person, in lines. Bookkeeping gives none. Whatever a model said is labelled as a claim. */
export function narrate({ event }: JournalEntry): string[] {
  switch (event.type) {
    case "baseline-checked": {
      const { checks, red, fault } = event.receipt;
      const offer =
        red.length > 1 ? ["If some of these have nothing to do with the objective, list them under `tolerate`."] : [];
      return fault
        ? []
        : [
            ...checks.map((check) => `baseline  ${checkLine(check)}`),
            ...(red.length > 0 ? [`already red: ${listed(red, 10)}`] : []),
            ...offer,
          ];
    }
    case "attempt-started":
      return [`attempt ${event.attempt} started`];
    case "turn-ended": {
      const { call, candidate, blocked, advice, breathers } = event.receipt;
      const change = `${counted(candidate.files, "file")} changed (+${candidate.insertions} -${candidate.deletions})`;
      const claim = blocked ?? call.claim;
      return [
        `  maker: ${change}, ${callLine(call)}`,
        ...(claim ? [`  claim: "${titleOf(claim.replace(/\s+/g, " ").slice(blocked ? 0 : -160), 160)}"`] : []),
        ...(call.refusedHosts.length > 0 ? [`  refused hosts: ${listed(call.refusedHosts)}`] : []),
        ...advice
          .filter(({ kind }) => kind !== "snapshot")
          .slice(0, 3)
          .map(({ kind, message }) => `  advice (${kind}): ${message}`),
        ...(breathers > 0 ? [`  took ${counted(breathers, "breather")}`] : []),
      ];
    }
    case "candidate-verified":
      return verificationLines(event.receipt);
    case "whole-verified":
      return ["checked the whole", ...verificationLines(event.receipt)];
    case "candidate-reviewed":
    case "whole-reviewed": {
      const { findings, invalid, independence, call } = event.receipt;
      const outcome = findings ? counted(findings.length, "finding") : `no valid reply (${invalid})`;
      return [
        `  reviewer (another ${independence}): ${outcome}, ${callLine(call)}`,
        ...(findings ?? [])
          .slice(0, 5)
          .map((each) => `  claim: ${each.verdict} ${each.file}:${each.line} ${titleOf(each.summary, 200)}`),
      ];
    }
    case "attempt-refused":
      return [`  refused: ${event.refusal.summary}`];
    case "attempt-suspended":
      return [
        `  ${event.reason}; ${event.until ? `waiting until ${new Date(event.until).toLocaleString()}` : "the next agent takes over"}`,
      ];
    case "candidate-accepted":
      return ["  accepted"];
    case "host-lost":
      return [`lost the host ${event.host}, whose cleanup is unproven; the task moves`];
    case "plan-proposed":
      return [
        `planner: ${event.receipt.tasks ? counted(event.receipt.tasks.length, "task") : `no usable plan (${event.receipt.invalid})`}, ${callLine(event.receipt.call)}`,
      ];
    case "tasks-added":
      return [
        `${event.replaces ? `${event.replaces} is replaced by` : "added"} ${listed(
          event.tasks.map(({ id }) => id),
          10,
        )}`,
      ];
    case "batch-split":
      return ["the merged batch is red, and is split in two"];
    case "tasks-landed":
      return event.landings.length === 1 && event.landings[0]?.task.id === "main"
        ? []
        : [
            `landed ${listed(
              event.landings.map(({ task }) => task.id),
              10,
            )}`,
          ];
    case "repair-ordered":
      return [`${event.task} goes back for repair: ${event.refusal.summary}`];
    case "task-abandoned":
      return event.task === "main" ? [] : [`${event.task} is abandoned: ${event.reason}`];
    case "control-accepted":
      return [
        `a person sent ${event.control.action}${event.control.text ? `: ${titleOf(event.control.text, 160)}` : ""}`,
      ];
    case "state-announced":
      return event.receipt.actions.map(
        ({ sink, done, detail, url }) => `${sink}: ${done ? "" : "failed: "}${detail}${url ? ` ${url}` : ""}`,
      );
    case "effect-failed":
      return event.fault ? [] : [`trouble: ${event.message}`];
    default:
      return [];
  }
}

export function checkLine({ name, status, cases, activeMs, reused }: CheckResult): string {
  const counts = cases ? `${cases.passed} of ${cases.passed + cases.failed + cases.skipped} cases pass, ` : "";
  return `${name}: ${status} (${counts}${reused ? "reused" : duration(activeMs)})`;
}

function verificationLines({ checks, unstable }: VerificationReceipt): string[] {
  const shown = checks.filter(({ code }) => code === "candidate");
  const crossed = shown.some(({ oracle }) => oracle === "candidate");
  const label = ({ oracle, heldOut }: CheckResult): string =>
    !crossed || heldOut ? "" : oracle === "baseline" ? ", with the pinned tests" : ", with its own tests";
  const lines = shown.toSorted((a, b) => a.name.localeCompare(b.name) || a.oracle.localeCompare(b.oracle)).slice(0, 12);
  return [
    ...lines.map((check) => `  check  ${checkLine(check)}${label(check)}`),
    ...(unstable.length > 0 ? [`  flaky: ${listed(unstable)}`] : []),
  ];
}

function callLine({ activeMs, costUsd, inputTokens, outputTokens }: AgentCall): string {
  const tokens = inputTokens + outputTokens;
  return `${duration(activeMs)}${costUsd === null ? (tokens > 0 ? `, ${tokens} tokens (no cost reported)` : "") : `, ${dollars(costUsd)}`}`;
}
