import type { JSX } from "preact";
import { readArtifact } from "../evidence/artifacts.ts";
import type { Account } from "./account.ts";
import type { TaskSummary } from "./summary.ts";
import { duration, titleOf } from "./words.ts";

const [WIDTH, HEIGHT, GAP, ROW] = [160, 40, 40, 52];

export function toneOf(state: string): string {
  if (/^(completed|accepted|passed)/.test(state)) return "good";
  if (/^(abandoned|refused|failed|timeout|cleanup)/.test(state)) return "bad";
  return /^(waiting|paused|flaky|blocked|skipped)/.test(state) ? "warn" : "soft";
}

/** Each task stands one column to the right of what it needs or replaces. */
export function Graph({ tasks }: { tasks: TaskSummary[] }): JSX.Element {
  const parents = new Map(tasks.map((task) => [task.id, [...task.needs]]));
  for (const { id, successors } of tasks) for (const next of successors) parents.get(next)?.push(id);
  const places = new Map<string, { x: number; y: number }>();
  const filled = new Map<number, number>();
  const place = (id: string): { x: number; y: number } => {
    if (!places.has(id)) {
      const x = Math.max(1, ...(parents.get(id) ?? []).map((parent) => place(parent).x + WIDTH + GAP));
      places.set(id, { x, y: 1 + (filled.get(x) ?? 0) * ROW });
      filled.set(x, (filled.get(x) ?? 0) + 1);
    }
    return places.get(id) ?? { x: 0, y: 0 };
  };
  const nodes = tasks.map((task) => ({ ...task, ...place(task.id) }));
  return (
    <div class="drawing">
      <svg width={Math.max(...filled.keys()) + WIDTH + 2} height={Math.max(...filled.values()) * ROW}>
        <title>The tasks, and what each needs</title>
        {nodes.map(({ id, state, x, y }) => (
          <g key={id} class={toneOf(state)}>
            {parents
              .get(id)
              ?.map(place)
              .map((from) => (
                <path
                  key={from}
                  d={`M${from.x + WIDTH} ${from.y + HEIGHT / 2}C${x - GAP / 2} ${from.y + HEIGHT / 2} ${x - GAP / 2} ${y + HEIGHT / 2} ${x} ${y + HEIGHT / 2}`}
                />
              ))}
            <rect class="node" x={x} y={y} width={WIDTH} height={HEIGHT} rx="6" />
            <text x={x + 8} y={y + 16} font-weight="600">
              {titleOf(id, 22)}
            </text>
            <text x={x + 8} y={y + 32}>
              {state}
            </text>
          </g>
        ))}
      </svg>
    </div>
  );
}

export function Timeline({ attempts }: Pick<Account, "attempts">): JSX.Element {
  const rows = new Map([...new Set(attempts.map(({ lane }) => lane))].map((lane, index) => [lane, index * 20]));
  const start = attempts[0]?.startedAt ?? 0;
  const total = attempts.reduce((most, { endedAt }) => Math.max(most, endedAt - start), 1);
  const scaled = (ms: number): number => (ms / total) * 760;
  return (
    <div class="drawing">
      <svg width="940" height={rows.size * 20 + 20}>
        <title>When each attempt ran</title>
        {[...rows].map(([lane, y]) => (
          <text key={lane} x="0" y={y + 13}>
            {titleOf(lane, 24)}
          </text>
        ))}
        {attempts.map(({ lane, number, startedAt, endedAt, verdict }) => (
          <rect
            key={`${lane} ${number}`}
            class={`bar ${toneOf(verdict)}`}
            x={170 + scaled(startedAt - start)}
            y={(rows.get(lane) ?? 0) + 3}
            width={Math.max(2, scaled(endedAt - startedAt) - 1)}
            height="12"
            rx="2"
          />
        ))}
        <text x="930" y={rows.size * 20 + 14} text-anchor="end">
          {duration(total)}
        </text>
      </svg>
    </div>
  );
}

export function Comparisons({ run, verification }: Account): JSX.Element {
  return (
    <>
      {verification?.visual?.states.map(({ before, after, regions, vetoes }) => {
        const [old, now] = [before, after].map(({ image }) => readArtifact(run, image)) as [Buffer, Buffer];
        const source = (png: Buffer): string => `data:image/png;base64,${png.toString("base64")}`;
        const [oldWidth, width, height] = [old.readUInt32BE(16), now.readUInt32BE(16), now.readUInt32BE(20)];
        return (
          <section key={after.state}>
            <h3>{after.state}</h3>
            {vetoes.map((veto) => (
              <p key={veto} class="bad">
                {veto}
              </p>
            ))}
            <label class="slider">
              Before <input type="range" aria-label={`Compare ${after.state}`} /> After
            </label>
            <div class="compare" style={{ overflow: "hidden" }}>
              <img src={source(now)} alt={`${after.state}, after`} />
              <img
                src={source(old)}
                alt={`${after.state}, before`}
                class="before"
                style={{ width: `${(100 * oldWidth) / width}%`, maxWidth: "none" }}
              />
              <svg viewBox={`0 0 ${width} ${height}`}>
                <title>What changed</title>
                {regions.map(([x, y, w, h]) => (
                  <rect key={`${x} ${y}`} x={x} y={y} width={w} height={h} />
                ))}
              </svg>
            </div>
          </section>
        );
      })}
    </>
  );
}
