// Draws one page of a list. It always says what it leaves out.
import { element, note, tag } from "./dom.js";
import { changed } from "./route.js";
import { count } from "./words.js";

/** Why nodes are missing from some figures, if any are. */
export function partial({ missing }) {
  if (!missing.length) return null;
  const more = missing.length > 3 ? `; and ${missing.length - 3} more` : "";
  return element("p", "partial", tag("partial", "warn"), ` Without ${missing.slice(0, 3).join("; ")}${more}.`);
}

export function pager(name, { from, size, total, rows }) {
  if (total <= size) return null;
  const step = (text, start, possible) =>
    element("a", { "data-key": text, href: possible ? changed({ [name]: start }) : null, class: possible ? "" : "quiet" }, text);
  return element("p", { class: "pager", "data-key": "pager" },
    element("span", "", `${count(from + 1)} to ${count(from + rows.length)} of ${count(total)}`),
    step("Previous", from - size, from > 0), step("Next", from + size, from + size < total));
}

/**
 * A column is its title, how it is read from a row, and its classes: `number`, `text` that wraps, `minor` on a phone.
 * What `below` gives for a row takes the table's whole width, and so stays on a phone's screen.
 */
export function table(name, list, { key, empty, columns, below }) {
  const head = element("tr", "", columns.map(([title, , kind]) => element("th", { class: kind, scope: "col" }, title)));
  const line = (row) => {
    const more = below?.(row);
    return [
      element("tr", { "data-key": JSON.stringify(key(row)) }, columns.map(([, read, kind]) => element("td", kind ?? "", read(row) ?? "–"))),
      more ? element("tr", { "data-key": `below ${JSON.stringify(key(row))}` }, element("td", { class: "below", colspan: columns.length }, more)) : null,
    ];
  };
  const body = list.rows.length
    ? element("div", "scroll", element("table", "", element("thead", "", head), element("tbody", "", list.rows.flatMap(line))))
    : note(list.missing.length ? "Nothing is known of any." : empty);
  return [partial(list), body, pager(name, list)];
}
