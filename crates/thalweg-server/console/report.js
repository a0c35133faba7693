// @ts-check
// What a pass did or would do: its counts and its diff.

import { fill, h } from "./dom.js";
import { count, counted, period, reading, timeOf, zoned } from "./format.js";
import { sketch } from "./sketch.js";
import { table } from "./table.js";
import { badge, button, failure, figure, muted, notice, toolbar } from "./widgets.js";

/** How many differences to ask for at first. */
export const FIRST_DIFFERENCES = 1000;

/** What would be lost matters more than what would be added. */
const BY_GRAVITY = ["withdrawn", "changed", "new"];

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

/** @param {Api.Counts} counts */
export const touched = (counts) => counts.new + counts.changed + counts.withdrawn;

/** @param {Api.Report} report */
export const warnings = ({ warnings }) =>
  warnings.length > 0 &&
  notice("warn", h("strong", {}, counted(warnings.length, "warning")), list(warnings));

/**
 * @param {Api.Report} report
 * @param {AbortSignal} signal
 * @param {{
 *   listMore: (most: number) => Promise<Api.Report>,
 *   isPending?: boolean,
 *   actions?: (series: Api.SeriesReport) => Content,
 * }} options `listMore` gives the report again with a longer list. One that is pending is drawn over what
 * is stored.
 * @returns {Content}
 */
export function reportView(report, signal, { listMore, isPending, actions }) {
  const { series, window, findings = [] } = report;
  const gravest = [...series].sort((a, b) => b.withdrawn - a.withdrawn || b.changed - a.changed);
  /** @type {import("./table.js").Column<Api.SeriesReport>[]} */
  const columns = [["Series", ({ name }) => name], ...COUNTS];
  if (actions) columns.push(["Actions", actions, "actions"]);
  return [
    isPending && sketch(gravest.filter(touched), signal),
    series.length > 0 && table("Counts", gravest, columns),
    window && h("p", { class: "muted" }, `Window: ${period(window)}`),
    touched(report) > 0 && diff(report, listMore),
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

/** @param {Api.Report} report @param {(most: number) => Promise<Api.Report>} listMore */
function diff(report, listMore) {
  const element = h("div", { tabindex: -1 });

  /** @param {Api.Report} report @param {number} asked @param {number} before How many were listed. */
  function show(report, asked, before) {
    const rows = report.series.flatMap(({ name, differences = [] }) =>
      differences.map((one) => ({ name, ...one })),
    );
    rows.sort((a, b) => BY_GRAVITY.indexOf(a.change) - BY_GRAVITY.indexOf(b.change));
    const isCut = rows.length < touched(report);
    const longer = () =>
      listMore(asked * 10).then(
        (report) => (show(report, asked * 10, rows.length), element.focus()),
        (error) => element.append(failure(error)),
      );
    fill(
      element,
      h(
        "h3",
        {},
        "Differences ",
        isCut && muted(`${count(rows.length)} of ${count(touched(report))}, withdrawals first`),
      ),
      h(
        "div",
        { class: "tall" },
        table("Differences", rows, [
          ["Series", ({ name }) => name],
          [
            zoned("Time"),
            (one) => timeOf(/** @type {Api.Reading} */ (one.new ?? one.old)),
            "short",
          ],
          ["Change", ({ change }) => badge(change), "short"],
          ["Old", (one) => reading(one.old), "number"],
          ["New", (one) => reading(one.new), "number"],
        ]),
      ),
      // If the list did not grow, the server gives no more at once.
      isCut && rows.length > before && toolbar(button("List more differences", longer)),
    );
  }

  show(report, FIRST_DIFFERENCES, 0);
  return element;
}
