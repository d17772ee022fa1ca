import { createHash } from "node:crypto";
import type { JSX } from "preact";
import { render } from "preact-render-to-string";
import { agentLabel } from "../agents/registry.ts";
import { type Account, type Attempt, STRENGTH } from "./account.ts";
import { Comparisons, Graph, Timeline, toneOf } from "./drawings.tsx";
import { resultCell } from "./markdown.ts";
import { checkLine } from "./narrate.ts";
import styles from "./page.css";
import { counted, dollars, duration } from "./words.ts";

const MAX_ROWS = 500;
const SLIDER =
  'addEventListener("input",e=>e.target.parentNode.nextSibling.style.setProperty("--at",e.target.value+"%"))';

/** One self-contained page. It loads nothing, and the only script that may run is the slider's. */
export function htmlReport(account: Account): string {
  const policy = `default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-${createHash("sha256").update(SLIDER).digest("base64")}'`;
  const head = render(
    <>
      <meta charset="utf-8" />
      <meta name="viewport" content="width=device-width, initial-scale=1" />
      <meta http-equiv="Content-Security-Policy" content={policy} />
      <title>{`${account.summary.state}: ${account.summary.title}`}</title>
    </>,
  );
  const script = account.verification?.visual ? `<script>${SLIDER}</script>` : "";
  return `<!doctype html>\n<html lang="en"><head>${head}<style>${styles}</style></head><body>${render(<Report {...account} />)}${script}</body></html>\n`;
}

function Report(account: Account): JSX.Element {
  const { run, summary, attempts, checks, decisions, unproven, diff, verification, reviews } = account;
  const { contract } = run;
  const findings = reviews.flatMap((review) => review.findings ?? []);
  const cases = checks.flatMap((check) => check.cases);
  return (
    <main>
      <p class="soft">
        LoopForge run {run.id} · {contract.repository.name} ·{" "}
        {new Date(contract.createdAt).toISOString().slice(0, 16).replace("T", " ")} UTC
      </p>
      <h1>{summary.title}</h1>
      <div class={`outcome ${toneOf(summary.state)}`}>
        <div>
          <strong>{summary.state}</strong>
        </div>
        <p>{summary.reason}</p>
        {summary.evidence && (
          <p>
            <b>Evidence.</b> {STRENGTH[summary.evidence]}
          </p>
        )}
        <p>
          {summary.branch ? (
            <>
              Branch <code>{summary.branch}</code>
            </>
          ) : (
            "There is no branch."
          )}
        </p>
      </div>
      <h2>Objective</h2>
      <pre>{contract.objective.trim()}</pre>
      {checks.length > 0 && <h2>Checks, before and after</h2>}
      <Table
        head={["Check", "Before", "After"]}
        rows={checks.map(({ name, before, after }) => [name, resultCell(before), resultCell(after)])}
      />
      <Table head={["Case", "Before", "After"]} rows={cases.map(({ id, before, after }) => [id, before, after])} />
      {verification?.visual && <h2>Appearance, before and after</h2>}
      <Comparisons {...account} />
      {summary.tasks.length > 1 && (
        <>
          <h2>Tasks</h2>
          <Graph tasks={summary.tasks} />
          <Timeline attempts={attempts} />
          <Table
            head={["Task", "State", "Attempts", "Cost", "Why"]}
            rows={summary.tasks.map((task) => [
              task.id,
              task.state,
              `${task.attempts}`,
              dollars(task.costUsd),
              task.reason ?? "",
            ])}
          />
        </>
      )}
      {attempts.length > 0 && <h2>Attempts</h2>}
      <ol class="attempts">
        {attempts.slice(-MAX_ROWS).map((attempt) => (
          <AttemptItem key={`${attempt.lane} ${attempt.number}`} {...attempt} />
        ))}
      </ol>
      {findings.length > 0 && <h2>Findings</h2>}
      {findings.map(({ verdict, file, line, summary: text }) => (
        <Claim key={text} by="reviewer" text={`${verdict} ${file}:${line} ${text}`} />
      ))}
      {decisions.length > 0 && <h2>What people decided</h2>}
      <ul>
        {decisions.map((decision) => (
          <li key={decision}>{decision}</li>
        ))}
      </ul>
      {diff && <h2>{summary.branch ? "The change" : "The latest candidate, which was not accepted"}</h2>}
      {diff && <Diff text={diff} />}
      <h2>Spend and terms</h2>
      <Table
        head={["Term", "Value"]}
        rows={[
          ["Attempts", `${summary.attempts}, with ${summary.budget.attempts} allowed for each task`],
          ["Active time", `${duration(summary.spent.timeMs)} of ${duration(summary.budget.timeMs)}`],
          ["Cost", `${dollars(summary.spent.costUsd)} of ${dollars(summary.budget.costUsd)}`],
          ["Maker", contract.makers.map(agentLabel).join("; ")],
          ["Reviewer", contract.reviewer ? agentLabel(contract.reviewer) : "none"],
          ["Scope", contract.scope.join(", ")],
          ["Baseline", contract.repository.baseline.slice(0, 12)],
          ["Contract", run.digest.slice(0, 16)],
        ]}
      />
      <h2>What was not proven</h2>
      <ul>
        {[...unproven, "Nothing is known of behaviour that no check covers."].map((note) => (
          <li key={note}>{note}</li>
        ))}
      </ul>
      <p class="soft">
        Every fact here comes from a signed receipt. Audit them with <code>loopforge verify {run.id}</code>.
      </p>
    </main>
  );
}

function AttemptItem({
  lane,
  number,
  startedAt,
  endedAt,
  turn,
  verification,
  review,
  verdict,
  reason,
}: Attempt): JSX.Element {
  const claim = turn?.blocked ?? turn?.call.claim;
  const results = verification?.checks.filter(({ code }) => code === "candidate").slice(0, 20) ?? [];
  return (
    <li>
      <h3>
        {lane === "main" ? "Attempt" : `${lane}, attempt`} {number}:{" "}
        <span class={toneOf(verdict)}>{verdict === "open" ? "not decided" : verdict}</span>
      </h3>
      {reason && <p>{reason}</p>}
      {verification?.problems.slice(1).map(({ detail }) => (
        <p key={detail}>{detail}</p>
      ))}
      {turn && (
        <p class="soft">
          {counted(turn.candidate.files, "file")} changed (+{turn.candidate.insertions} −{turn.candidate.deletions}) in{" "}
          {duration(endedAt - startedAt)}
          {turn.breathers > 0 && `, with ${counted(turn.breathers, "breather")}`}
        </p>
      )}
      {results.map((result) => (
        <p key={result.log.path} class="soft">
          {checkLine(result)}
          {result.oracle === "candidate" && ", with its own tests"}
        </p>
      ))}
      {review && (
        <p class="soft">
          Reviewer, of another {review.independence}:{" "}
          {review.findings ? counted(review.findings.length, "finding") : "no valid reply"}
        </p>
      )}
      {turn?.advice.map(({ kind, message }) => (
        <p key={message} class="warn">
          Advice ({kind}): {message}
        </p>
      ))}
      {claim && <Claim by="maker" text={claim} />}
    </li>
  );
}

function Claim({ by, text }: { by: string; text: string }): JSX.Element {
  return (
    <p class="claim">
      <b>The {by}'s claim, unverified:</b> {text}
    </p>
  );
}

function Table({ head, rows }: { head: string[]; rows: string[][] }): JSX.Element | null {
  const cell = (text: string, column: number): JSX.Element => (
    <td class={column > 0 && toneOf(text) !== "soft" ? toneOf(text) : undefined}>{text}</td>
  );
  return rows.length === 0 ? null : (
    <table>
      <tr>
        {head.map((title) => (
          <th key={title}>{title}</th>
        ))}
      </tr>
      {rows.slice(0, MAX_ROWS).map((row) => (
        <tr key={row[0]}>{row.map(cell)}</tr>
      ))}
      {rows.length > MAX_ROWS && (
        <tr>
          <td class="soft">and {rows.length - MAX_ROWS} more</td>
        </tr>
      )}
    </table>
  );
}

function Diff({ text }: { text: string }): JSX.Element {
  const kindOf = (line: string): string | undefined =>
    line.startsWith("diff ")
      ? "file"
      : /^(@@|index |--- |\+\+\+ )/.test(line)
        ? "soft"
        : { "+": "added", "-": "removed" }[line[0] ?? ""];
  return (
    <pre class="diff">
      {text
        .trimEnd()
        .split("\n")
        .map((line) => (
          <span key={line} class={kindOf(line)}>
            {line}
          </span>
        ))}
    </pre>
  );
}
