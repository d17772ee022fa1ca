import type { ListItem, Nodes } from "mdast";
import { fromMarkdown } from "mdast-util-from-markdown";
import { gfmTaskListItemFromMarkdown } from "mdast-util-gfm-task-list-item";
import { gfmTaskListItem } from "micromark-extension-gfm-task-list-item";
import type { TaskSetting } from "../../schemas/settings.ts";
import { UserError } from "../../schemas/user-error.ts";
import { slugOf } from "../report/words.ts";

export interface ListedTask extends TaskSetting {
  title: string;
  line: number;
  done: boolean;
}

const KEYS = "id|needs|depends on|scope|checks?";
/** On a line of its own, or in brackets or after a dash at the end of the title. */
const ON_OWN_LINE = new RegExp(`^(?:[-*+] +)?[*_]*(${KEYS})[*_]*:[*_]*[ \\t]+(.+)$`, "i");
const IN_TITLE = new RegExp(`\\s*[([](${KEYS}):\\s*([^)\\]]+)[)\\]]|\\s+[-–—]+ (needs|depends on):\\s*(.+)$`, "gi");
const LABEL = /^(?:\*\*([\w.-]+):?\*\*|`([\w.-]+)`|\[([\w.-]+)\](?!\()|([\w.-]+)(?=:\s))/;
const MAX_NESTING = 40;

/** Each box of a Markdown list, with the text under it. `needs` holds only the tasks that are still open. */
export function parseTaskList(
  markdown: string,
  file: string,
  firstLine = 1,
): { tasks: ListedTask[]; preamble: string } {
  // `[]` is a box as people type it.
  const text = markdown
    .replace(/\r\n?/g, "\n")
    .replace(/^([ \t]*(?:[-*+]|\d+[.)]))[ \t\u00a0]*\[[ \u00a0]?\][ \t\u00a0]*(?=[^\s(])/gm, "$1 [ ] ");
  if (new RegExp(`^[ \\t>]{${4 * MAX_NESTING},}[-*+>]|^(?:[-*+>] ?){${MAX_NESTING},}\\[`, "m").test(text)) {
    throw new UserError(`${file} nests more than ${MAX_NESTING} levels deep, which is the limit.`, "Flatten the list.");
  }
  const tree = fromMarkdown(text, {
    extensions: [gfmTaskListItem()],
    mdastExtensions: [gfmTaskListItemFromMarkdown()],
  });
  const lines = text.split("\n");
  const span = (node: Nodes): [number, number] => [(node.position?.start.line ?? 1) - 1, node.position?.end.line ?? 0];
  const boxes: ListItem[] = [];
  const visit = (node: Nodes): void => {
    if (node.type === "listItem" && typeof node.checked === "boolean") boxes.push(node);
    if ("children" in node) node.children.forEach(visit);
  };
  visit(tree);
  const owners = lines.map((): ListItem | null => null);
  for (const box of boxes) owners.fill(box, ...span(box));
  // Text that follows a list with no indent is under its last box, up to the next heading or list of boxes.
  let last: ListItem | null = null;
  for (const node of tree.children) {
    const [start, end] = span(node);
    const own = owners.slice(start, end).findLast(Boolean);
    if (own || node.type === "heading" || node.type === "thematicBreak") last = own ?? null;
    else if (last) owners.fill(last, start - Number(owners[start - 1] === null), end);
  }

  const taken = new Set<string>();
  const drafts = boxes.map((box) =>
    draftOf(
      box,
      lines.filter((_, index) => owners[index] === box),
      span(box)[0] + firstLine,
    ),
  );
  for (const { id } of drafts) if (id) taken.add(id);
  const tasks = drafts.map((draft, index) => {
    const slug = draft.label?.toLowerCase() ?? slugOf(draft.title, 40);
    const usable = /^[a-z0-9]/.test(slug) && !taken.has(slug) && !/^(run|finish)$/.test(slug);
    const id = draft.id || (usable ? slug : `${slugOf(slug, 40) || "task"}-${index + 1}`);
    taken.add(id);
    return { ...draft, id };
  });
  const named = (name: string): (typeof tasks)[number] | undefined =>
    tasks.find(({ id }) => id.toLowerCase() === name.toLowerCase()) ??
    tasks.find(({ title }) => slugOf(name, 200) !== "" && slugOf(title, 200) === slugOf(name, 200)) ??
    tasks[Number(/^(?:#|task )?(\d+)$/i.exec(name)?.[1]) - 1];
  const resolved = tasks.map(({ label: _, needs, ...task }) => {
    const names = needs.flatMap((need) => (named(need) ? need : need.split(/,| and /).map(unquoted)));
    return {
      ...task,
      needs: names
        .flatMap((name) => (named(name)?.done ? [] : (named(name)?.id ?? name)))
        .filter((name) => !/^(none|nothing|-)?$/i.test(name)),
    };
  });
  return {
    tasks: resolved,
    preamble: lines
      .slice(0, boxes[0] ? span(boxes[0])[0] : 0)
      .join("\n")
      .trim(),
  };
}

function draftOf(
  box: ListItem,
  [first = "", ...rest]: string[],
  line: number,
): ListedTask & { needs: string[]; label?: string } {
  const fields: [string, string][] = [];
  const title = first
    .replace(/^.*?\[[ xX]\]\s*/, "")
    .replace(IN_TITLE, (_, key, value, lateKey, lateValue) =>
      fields.push([key ?? lateKey, value ?? lateValue]) ? "" : "",
    )
    .trim();
  const indent = Math.min(...rest.filter((each) => each.trim()).map((each) => each.search(/\S/)));
  let fencedOff = false;
  const body = rest
    .map((each) => each.slice(indent))
    .filter((each) => {
      if (/^\s*(```|~~~)/.test(each)) fencedOff = !fencedOff;
      const [, key, value = ""] = (fencedOff ? null : ON_OWN_LINE.exec(each.trimEnd())) ?? [];
      // "Check: that it works" and "Scope: only the parser" are prose. A command is in backquotes, and a glob is one word.
      const isProse = /^check/i.test(key ?? "")
        ? !/^`.*`$/.test(value)
        : /^scope/i.test(key ?? "") && /[^\s,]\s/.test(value.replace(/`.*?`|".*?"/g, "x"));
      const isField = key !== undefined && !isProse;
      if (isField) fields.push([key, value]);
      return !isField;
    });
  const values = (key: RegExp): string[] => fields.filter(([name]) => key.test(name)).map(([, value]) => value.trim());
  const scope = values(/^scope/i).flatMap((value) => value.split(/,(?![^{]*\})/).map(unquoted));
  return {
    id: unquoted(values(/^id/i)[0] ?? ""),
    label: LABEL.exec(title)?.slice(1).find(Boolean),
    title,
    line,
    done: box.checked === true,
    objective: [title, ...body].join("\n").trim(),
    needs: values(/^(needs|depends)/i).map((value) => unquoted(value.replace(/^\[(.*)\]$|\.$/, "$1"))),
    scope: scope.length > 0 ? scope : undefined,
    checks: values(/^check/i).map((value) => value.replace(/^`(.*)`$/, "$1")),
  };
}

function unquoted(text: string): string {
  return text.trim().replace(/^([`"'])([^`"']*)\1$/, "$2");
}
