// @ts-check
// What a pass did or would do: its counts and its diff.

import { h } from "./dom.js";
import { count, counted, period, reading, timeOf } from "./format.js";
import { table } from "./table.js";
import { badge, figure, muted, notice } from "./widgets.js";

/** How many differences to ask for, of each series. */
export const MAX_DIFFERENCES = 200;

/** @type {import("./table.js").Column<Api.Counts>[]} */
export const COUNTS = [
  ["New", (counts) => figure(counts.new, "good"), "number"],
  ["Changed", (counts) => figure(counts.changed, "warn"), "number"],
  ["Withdrawn", (counts) => figure(counts.withdrawn, "bad"), "number"],
  ["Unchanged", (counts) => figure(counts.unchanged), "number"],
  ["Retained", (counts) => figure(counts.retained), "number"],
];

/** @param {string[]} lines */
export const list = (lines = []) =>
  lines.length > 0 &&
  h(
    "ul",
    {},
    lines.map((line) => h("li", {}, line)),
  );

/** @param {Api.Counts} counts */
export const summary = (counts) =>
  `${count(counts.new)} new, ${count(counts.changed)} changed, ${count(counts.withdrawn)} withdrawn`;

/** @param {Api.Report} report @returns {Content} */
export function reportView(report) {
  const { warnings, series, findings = [] } = report;
  return [
    warnings.length > 0 &&
      notice("warn", h("strong", {}, counted(warnings.length, "warning")), list(warnings)),
    series.length > 0 && table("Counts", series, [["Series", ({ name }) => name], ...COUNTS]),
    h("p", { class: "muted" }, `Window: ${period(report.window)}`),
    diff(report),
    findings.length > 0 &&
      h(
        "details",
        {},
        h("summary", {}, "How the file was read"),
        table("Findings", findings, [
          ["Topic", ({ topic }) => topic, "short"],
          ["Choice", ({ choice }) => choice],
          ["Why", ({ reason }) => muted(reason)],
        ]),
      ),
  ];
}

/** @param {Api.Report} report */
function diff(report) {
  const all = report.new + report.changed + report.withdrawn;
  const rows = report.series.flatMap(({ name, differences = [] }) =>
    differences.map((one) => ({ name, ...one })),
  );
  if (rows.length === 0) return null;
  // What would be lost matters more than what would be added.
  rows.sort((a, b) => Number(a.change === "new") - Number(b.change === "new"));
  return [
    h(
      "h3",
      {},
      "Differences ",
      rows.length < all &&
        muted(`${count(rows.length)} of ${count(all)}: the earliest of each series`),
    ),
    h(
      "div",
      { class: "tall" },
      table("Differences", rows, [
        ["Series", ({ name }) => name],
        ["Time (UTC)", (one) => timeOf(/** @type {Api.Reading} */ (one.new ?? one.old)), "short"],
        ["Change", ({ change }) => badge(change), "short"],
        ["Old", (one) => reading(one.old), "number"],
        ["New", (one) => reading(one.new), "number"],
      ]),
    ),
  ];
}
