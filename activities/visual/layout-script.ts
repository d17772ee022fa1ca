import type { LayoutNode } from "../../schemas/visual.ts";

/** Runs inside the page, so it can use nothing from outside itself. Gives every element that is drawn. */
export function readLayout({ allow, mask }: { allow: string[]; mask: string[] }): LayoutNode[] {
  const properties =
    `font-family font-size font-weight font-style line-height letter-spacing word-spacing text-align text-transform
    text-decoration-line text-shadow text-indent white-space color background-color background-image opacity filter box-shadow
    padding-top padding-right padding-bottom padding-left margin-top margin-right margin-bottom margin-left row-gap column-gap
    border-top border-right border-bottom border-left border-radius display position top right bottom left transform float
    width height min-width min-height max-width max-height justify-content align-items align-self flex-direction flex-grow order
    grid-template-columns list-style-type clip-path pointer-events`.split(/\s+/);
  const within = (element: Element, selectors: string[]): boolean =>
    selectors.some((selector) => !/^[\d, ]+$/.test(selector) && element.closest(selector));
  const canvas = Object.assign(document.createElement("canvas"), { width: 1, height: 1 }).getContext("2d", {
    willReadFrequently: true,
  });
  const luminance = (layers: string[]): number => {
    for (const fill of ["#fff", ...layers])
      Object.assign(canvas ?? {}, { fillStyle: fill }) && canvas?.fillRect(0, 0, 1, 1);
    const [r = 0, g = 0, b = 0] = [...(canvas?.getImageData(0, 0, 1, 1).data ?? [])].map((v) =>
      v <= 10 ? v / 3294.6 : ((v / 255 + 0.055) / 1.055) ** 2.4,
    );
    return 0.2126 * r + 0.7152 * g + 0.0722 * b;
  };
  const found: { node: LayoutNode; element: Element }[] = [];

  const visit = (
    element: Element,
    id: string,
    parent: string | null,
    backdrop: string[] | null,
    clip: DOMRect | null,
  ): void => {
    const [resolved, computed] = [getComputedStyle(element), element.computedStyleMap()];
    if (resolved.display === "none" || resolved.opacity === "0" || within(element, mask)) return;
    const box = element.getBoundingClientRect();
    const own = [...element.childNodes].filter(
      (child) => child.nodeType === Node.TEXT_NODE && child.textContent?.trim(),
    );
    const text = own
      .map((child) => child.textContent)
      .join(" ")
      .replace(/\s+/g, " ")
      .trim();
    const layers = backdrop && resolved.backgroundImage === "none" ? [...backdrop, resolved.backgroundColor] : null;
    const cuts = [resolved.overflowX, resolved.overflowY].some(
      (overflow) => overflow === "hidden" || overflow === "clip",
    );
    const edge = cuts && element !== document.body && element !== document.documentElement ? box : clip;
    const drawn = resolved.visibility === "visible" && (box.width > 0 || box.height > 0);
    if (drawn) {
      const inks = own.map((child) => {
        const range = document.createRange();
        range.selectNodeContents(child);
        return range.getBoundingClientRect();
      });
      const [fore = 0, back = 0] = layers && text ? [luminance([...layers, resolved.color]), luminance(layers)] : [];
      const extras = ["::before", "::after"].map((pseudo) => [pseudo, getComputedStyle(element, pseudo).content]);
      const style = Object.fromEntries([...properties.map((name) => [name, `${computed.get(name)}`]), ...extras]);
      const clipped = inks.some(
        (ink) =>
          ink.right + scrollX > document.documentElement.clientWidth + 1 ||
          ink.left + scrollX < -1 ||
          (edge &&
            (ink.right > edge.right + 1 ||
              ink.left < edge.left - 1 ||
              ink.bottom > edge.bottom + 3 ||
              ink.top < edge.top - 3)),
      );
      const contrast = layers && text ? (Math.max(fore, back) + 0.05) / (Math.min(fore, back) + 0.05) : null;
      const place: LayoutNode["box"] = [box.x + scrollX, box.y + scrollY, box.width, box.height];
      found.push({
        element,
        node: {
          id,
          parent,
          box: place,
          text,
          style,
          allowed: within(element, allow),
          contrast,
          clipped,
          covered: false,
        },
      });
    }
    // An allowed element that comes or goes must not renumber its siblings.
    const counts = new Map<string, number>();
    for (const child of element.localName === "svg"
      ? []
      : [...element.children, ...(element.shadowRoot?.children ?? [])]) {
      const kind = `${child.localName}${!within(element, allow) && within(child, allow) ? "*" : ""}`;
      const unique = child.id && document.querySelectorAll(`#${CSS.escape(child.id)}`).length === 1;
      if (!unique) counts.set(kind, (counts.get(kind) ?? 0) + 1);
      const name =
        `${id.replace(/^html(?: > |$)/, "")} > ${kind}${(counts.get(kind) ?? 0) > 1 ? `:${counts.get(kind)}` : ""}`.replace(
          /^ > /,
          "",
        );
      visit(child, unique ? `#${child.id}` : name, drawn ? id : parent, layers, edge);
    }
  };
  visit(document.documentElement, "html", null, [], null);

  for (const { element, node } of found) {
    if (!node.text && !element.matches("a, button, input, select, textarea, img, [role=button]")) continue;
    element.scrollIntoView({ block: "center", behavior: "instant" });
    const { x, y, width, height } = element.getClientRects()[0] ?? element.getBoundingClientRect();
    const top = (element.getRootNode() as Document).elementFromPoint(x + width / 2, y + height / 2);
    node.covered = top !== null && !element.contains(top) && !top.contains(element);
  }
  return found.map(({ node }) => node);
}
