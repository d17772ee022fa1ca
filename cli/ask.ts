import { isCancel, select, text } from "@clack/prompts";
import { readRecord } from "../activities/report/record.ts";
import type { Summary } from "../activities/report/summary.ts";
import { asksForRepair } from "../workflows/kernel/questions.ts";
import { diff } from "./commands/diff.ts";
import { type Connection, controlOf, sendControl } from "./connect.ts";
import { plain } from "./output.ts";

/** Asks the first open question on the terminal. Returns whether it was answered. */
export async function askInPlace(connection: Connection, { id, questions: [question] }: Summary): Promise<boolean> {
  if (!question) return false;
  const passed = readRecord(id)
    .state.tasks.flatMap(({ lanes }) => lanes)
    .filter(({ outcome }) => outcome?.kind === "accepted");
  const answers =
    question.kind === "pick"
      ? passed.map(({ name }) => ({ value: `approve ${name}`, label: `Choose ${name}` }))
      : asksForRepair(question)
        ? [{ value: "approve", label: "It is put right: go on" }]
        : [
            { value: "diff", label: "Show the diff" },
            { value: "approve", label: "Approve" },
            { value: "steer", label: "Send it back with guidance" },
          ];
  for (;;) {
    const options = [...answers, { value: "reject", label: "Reject" }, { value: "later", label: "Decide later" }];
    const choice = await select({ message: plain(question.summary), options });
    if (isCancel(choice) || choice === "later") return false;
    const [action, target = null] = `${choice as string}`.split(" ") as [
      "diff" | "approve" | "steer" | "reject",
      string?,
    ];
    if (action === "diff") {
      await diff(id, { task: question.task ?? undefined });
      continue;
    }
    const guidance = action === "steer" ? await text({ message: "What should the maker do?" }) : null;
    if (isCancel(guidance) || (action === "steer" && !guidance)) continue;
    const parts = { question: question.id, target: target ?? question.task, text: guidance as string | null };
    await sendControl(connection, id, controlOf(action, parts), false);
    return true;
  }
}
