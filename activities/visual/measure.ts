import type { Box, LayoutNode, VisualSettings } from "../../schemas/visual.ts";
import { changedRegions, crop, difference, type Picture } from "./pixels.ts";

export interface View {
  picture: Picture;
  nodes: LayoutNode[];
}

export interface Veto {
  /** Which element, and in what way. It leaves out the amounts, so that the same failure has the same name. */
  name: string;
  detail: string;
}

interface Pair {
  old: LayoutNode;
  now: LayoutNode;
}

/** How far a shadow or an outline may reach past its element. */
const SHADOW = 40;

/** Everything that differs between two captures of one state, other than what `allow` covers and the reflow it causes. */
export function measure(before: View, after: View, changed: Picture, { allow, tolerance }: VisualSettings): Veto[] {
  const [olds, nows] = [before, after].map(({ nodes }) => withAllowed(nodes, allow)) as [
    Map<string, LayoutNode>,
    Map<string, LayoutNode>,
  ];
  const pairs = [...nows.values()].flatMap((now): Pair[] =>
    olds.has(now.id) ? [{ old: olds.get(now.id) as LayoutNode, now }] : [],
  );
  const vetoes = [...worsened(olds, nows, tolerance.contrast)];
  const allowed = [...olds.values(), ...nows.values()].filter((node) => node.allowed);
  const rectangles = allow
    .filter((entry) => /^\d+(, ?\d+){3}$/.test(entry))
    .map((entry) => entry.split(",").map(Number) as Box);
  const outside = changedRegions(changed, [...allowed.map(inkOf), ...rectangles]);
  const widened = after.picture.width > before.picture.width && rectangles.length === 0;
  // However the markup was rearranged, a page that looks the same outside `allow` has not got worse there.
  if (outside.pixels <= tolerance.pixels && !widened) return vetoes;
  if (widened)
    vetoes.push({
      name: "page width",
      detail: `The page is ${after.picture.width - before.picture.width} px wider than before.`,
    });

  const differs = ({ old, now }: Pair, index: number): boolean =>
    Math.abs((now.box[index] ?? 0) - (old.box[index] ?? 0)) > tolerance.position;
  const came = allowed.some(({ id }) => olds.has(id) !== nows.has(id));
  const pushes = (axis: number): boolean =>
    came ||
    pairs.some(
      (pair) =>
        pair.now.allowed &&
        (differs(pair, axis + 2) ||
          Object.keys(pair.now.style).some(
            (key) => /^(margin|display|position|float)/.test(key) && pair.now.style[key] !== pair.old.style[key],
          )),
    );
  const [sideways, downwards] = [pushes(0), pushes(0) || pushes(1)];
  const parents = new Set([...nows.values()].map(({ parent }) => parent));
  const patterned = (node?: LayoutNode): boolean =>
    !!node && ((node.style["background-image"] ?? "none") !== "none" || patterned(nows.get(node.parent ?? "")));

  // Reflow resizes an element only through its parent, or through something allowed in its own row.
  const stretched = (pair: Pair): boolean => {
    const [old, now] = [olds.get(pair.old.parent ?? ""), nows.get(pair.now.parent ?? "")];
    const [, top, , height] = pair.now.box;
    const beside = allowed.some(({ box }) => box[1] < top + height && top < box[1] + box[3]);
    return beside || (!!old && !!now && differs({ old, now }, differs(pair, 2) ? 2 : 3));
  };

  const topmost = (from: Map<string, LayoutNode>, to: Map<string, LayoutNode>): LayoutNode[] =>
    [...from.values()].filter(
      ({ id, parent, allowed: free }) => !free && !to.has(id) && (parent === null || to.has(parent)),
    );
  vetoes.push(
    ...topmost(olds, nows).map((node) => veto(node, "lost", "is gone or hidden")),
    ...topmost(nows, olds).map((node) => veto(node, "added", "is new")),
  );
  const shifts: Veto[] = [];
  for (const pair of pairs.filter(({ now }) => !now.allowed)) {
    const { old, now } = pair;
    const inherited = (key: string): boolean =>
      olds.get(old.parent ?? "")?.style[key] === old.style[key] &&
      nows.get(now.parent ?? "")?.style[key] === now.style[key];
    const keys = Object.keys({ ...old.style, ...now.style }).filter(
      (key) => old.style[key] !== now.style[key] && !inherited(key),
    );
    const [dx = 0, dy = 0, dw = 0, dh = 0] = now.box.map((value, index) => value - (old.box[index] ?? 0));
    if (old.text !== now.text)
      vetoes.push(veto(now, "text", `changed its text from "${old.text.slice(0, 60)}" to "${now.text.slice(0, 60)}"`));
    else if (keys.length > 0)
      vetoes.push(
        veto(
          now,
          keys[0] ?? "",
          `changed ${keys
            .slice(0, 3)
            .map((key) => `${key} from ${old.style[key]?.slice(0, 60)} to ${now.style[key]?.slice(0, 60)}`)
            .join(", ")}`,
        ),
      );
    else if (
      (!sideways && (differs(pair, 0) || differs(pair, 2))) ||
      (!downwards && (differs(pair, 1) || differs(pair, 3)))
    ) {
      shifts.push(veto(now, "geometry", `moved by ${px(dx)}, ${px(dy)} and grew by ${px(dw)}, ${px(dh)}`));
    } else if (!parents.has(now.id) && (differs(pair, 2) || differs(pair, 3)) && !stretched(pair)) {
      vetoes.push(veto(now, "size", `grew by ${px(dw)}, ${px(dh)}`));
    } else if (
      downwards &&
      !parents.has(now.id) &&
      !differs(pair, 2) &&
      !differs(pair, 3) &&
      !patterned(nows.get(now.parent ?? "")) &&
      !allowed.some((node) => overlap(node.box, now.box) > 0 && nows.get(node.id) === node)
    ) {
      // Text that moved by a fraction of a pixel is drawn differently, and its styles have been compared already.
      if (now.text && ![dx, dy].every(Number.isInteger)) continue;
      const [one, other] = [
        crop(before.picture, inner(old.box, old.box)),
        crop(after.picture, inner(now.box, old.box)),
      ];
      const { pixels } = changedRegions(difference(one, other, tolerance.color));
      if (pixels > tolerance.pixels) vetoes.push(veto(now, "pixels", `looks different, in ${pixels} pixels`));
    }
  }
  if (vetoes.length === 0) vetoes.push(...shifts.slice(-3));
  if (vetoes.length > 0 || downwards) return vetoes;
  return [
    {
      name: "pixels",
      detail: `${outside.pixels} pixels changed outside \`allow\`, around ${outside.regions[0]?.slice(0, 2).join(", ")}.`,
    },
  ];
}

/** What is worse wherever it happens, inside `allow` too. */
function worsened(olds: Map<string, LayoutNode>, nows: Map<string, LayoutNode>, least: number): Veto[] {
  const texts = [...nows.values()].filter(({ text }) => text);
  const related = (inner: LayoutNode | undefined, outer: LayoutNode): boolean =>
    !!inner && (inner === outer || related(nows.get(inner.parent ?? ""), outer));
  const inline = (node: LayoutNode): boolean => node.style.display === "inline";
  return [...nows.values()].flatMap((now) => {
    const old =
      olds.get(now.id) ?? (now.allowed ? undefined : [...olds.values()].find(({ box }) => `${box}` === `${now.box}`));
    const overlapped =
      now.allowed && now.text
        ? texts.find(
            (other) =>
              !related(now, other) &&
              !related(other, now) &&
              !(inline(now) && inline(other)) &&
              overlap(now.box, other.box) > 3 &&
              overlap(old?.box, olds.get(other.id)?.box) <= 3,
          )
        : undefined;
    const faint = now.contrast !== null && now.contrast < Math.min(least, (old?.contrast ?? least) - 0.05);
    return [
      ...(now.clipped && !old?.clipped ? [veto(now, "clipped", "has its text cut off")] : []),
      ...(now.covered && !old?.covered ? [veto(now, "covered", "is covered by another element")] : []),
      ...(overlapped ? [veto(now, "overlap", `overlaps ${overlapped.id}`)] : []),
      ...(faint
        ? [
            veto(
              now,
              "contrast",
              `has a contrast of ${now.contrast?.toFixed(2)}${old?.contrast ? `, down from ${old.contrast.toFixed(2)}` : ""}`,
            ),
          ]
        : []),
    ];
  });
}

/** In a layout file, `allow` names ids, and covers what is inside them. */
function withAllowed(nodes: LayoutNode[], allow: string[]): Map<string, LayoutNode> {
  const byId = new Map<string, LayoutNode>();
  for (const node of nodes) {
    const parent = byId.get(node.parent ?? "");
    byId.set(node.id, {
      ...node,
      parent: parent?.id ?? null,
      allowed: node.allowed || allow.includes(node.id) || (parent?.allowed ?? false),
    });
  }
  return byId;
}

function inkOf({ box: [x, y, w, h], style }: LayoutNode): Box {
  const reach = ["box-shadow", "text-shadow", "filter"].some((key) => (style[key] ?? "none") !== "none") ? SHADOW : 2;
  return [x - reach, y - reach, w + 2 * reach, h + 2 * reach];
}

/** The whole pixels inside a box, at the size of `like`. */
function inner([x, y]: Box, [, , w, h]: Box): Box {
  return [
    Math.round(x) + 1,
    Math.round(y) + 1,
    Math.max(1, Math.min(4_000, Math.floor(w) - 2)),
    Math.max(1, Math.min(4_000, Math.floor(h) - 2)),
  ];
}

/** The shorter side of what two boxes share. */
function overlap(a: Box | undefined, b: Box | undefined): number {
  if (!a || !b) return 0;
  return Math.min(
    Math.min(a[0] + a[2], b[0] + b[2]) - Math.max(a[0], b[0]),
    Math.min(a[1] + a[3], b[1] + b[3]) - Math.max(a[1], b[1]),
  );
}

function veto({ id }: LayoutNode, way: string, what: string): Veto {
  return { name: `${id} ${way}`, detail: `${id.slice(-120)} ${what}.` };
}

function px(amount: number): string {
  return `${Math.round(amount * 10) / 10} px`;
}
