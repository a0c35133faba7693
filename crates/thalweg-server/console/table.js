// @ts-check
// Tables, of which a long one shows only its first rows until asked.

import { fill, h } from "./dom.js";
import { count } from "./format.js";
import { button, muted, toolbar } from "./widgets.js";

/**
 * A heading, a cell's content, and how the cell is set. Text wraps; the other kinds do not.
 * @template Row
 * @typedef {[string, (row: Row) => Content, ("number" | "short" | "actions")?]} Column
 */

const FIRST_ROWS = 50;
const MORE_ROWS = 200;

/**
 * How far each table was opened, by its label, so that a refresh does not fold it.
 * @type {Map<string, number>}
 */
const opened = new Map();
addEventListener("hashchange", () => opened.clear());

/** @template Row @param {Column<Row>[]} columns @param {Row} item */
export function row(columns, item) {
  return h(
    "tr",
    {},
    columns.map(([title, cell, kind]) => h("td", { class: kind, "data-title": title }, cell(item))),
  );
}

/**
 * A table around a body that the caller fills.
 * @param {string} label
 * @param {Column<any>[]} columns
 * @param {HTMLElement} body
 */
export function frame(label, columns, body) {
  const headings = columns.map(([title, , kind]) => h("th", { scope: "col", class: kind }, title));
  return h(
    "div",
    { class: "scroll" },
    h("table", { "aria-label": label }, h("thead", {}, h("tr", {}, headings)), body),
  );
}

/** @template Row @param {string} label @param {Row[]} items @param {Column<Row>[]} columns */
export function table(label, items, columns) {
  const [body, tally] = [h("tbody"), muted()];
  /** @param {number} rows */
  const showUpTo = (rows) => {
    body.append(...items.slice(body.rows.length, rows).map((item) => row(columns, item)));
    fill(tally, `${count(body.rows.length)} of ${count(items.length)}`);
    more.hidden = body.rows.length === items.length;
  };
  const more = toolbar(
    button("Show more", () => {
      const shown = body.rows.length;
      opened.set(label, shown + MORE_ROWS);
      showUpTo(shown + MORE_ROWS);
      body.rows[shown].tabIndex = -1;
      body.rows[shown].focus();
    }),
    tally,
  );
  showUpTo(opened.get(label) ?? FIRST_ROWS);
  return [frame(label, columns, body), more];
}
