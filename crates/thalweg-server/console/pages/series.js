// @ts-check
// One series: its chart, and its revisions in words.

import { get } from "../api.js";
import { PERIODS, chart } from "../chart.js";
import { fill, h } from "../dom.js";
import { count, instant, reading } from "../format.js";
import { panel } from "../panel.js";
import { table } from "../table.js";
import { latestOnly } from "../tasks.js";
import { bounds, millis } from "../time-axis.js";
import { badge, button, empty, heading, link, muted } from "../widgets.js";

/** @param {Visit} visit */
export function seriesPage(visit) {
  const name = visit.query.get("name") ?? "";
  const revisions = h("section", { "aria-label": "Revisions", hidden: true });
  const past = h("div");
  const nextPast = latestOnly(visit.signal);
  /** @type {ReturnType<typeof chart>} */
  let drawn;

  /** @param {Api.Mark} mark */
  function zoomTo({ time }) {
    drawn.closeIn(millis(time));
    /** @type {HTMLElement} */ (drawn.element.querySelector(".plot")).focus();
  }

  /** @param {Api.Mark} mark */
  function showPast({ time }) {
    const { element } = historyPanel(name, time, nextPast());
    fill(past, element);
    element.focus();
  }

  /** @param {Api.Chart} data */
  function listMarks({ marks, revisions: all }) {
    revisions.hidden = false;
    fill(
      revisions,
      h(
        "h2",
        {},
        "Revisions in view ",
        marks.length < all &&
          muted(`${count(marks.length)} of ${count(all)}: zoom in for the rest`),
      ),
      marks.length === 0
        ? empty("No revisions", "No reading in view was changed or withdrawn.")
        : table("Revisions", marks, [
            ["Time (UTC)", ({ time }) => instant(time), "short"],
            ["Change", (mark) => badge(mark.new === undefined ? "withdrawn" : "changed"), "short"],
            ["Earlier value", ({ old }) => String(old), "number"],
            ["Became", (mark) => String(mark.new ?? ""), "number"],
            ["In pass", ({ pass }) => String(pass), "number"],
            [
              "Actions",
              (mark) => [
                button("Zoom", () => zoomTo(mark), { label: `Zoom to ${instant(mark.time)}` }),
                button("History", () => showPast(mark), {
                  label: `History of ${instant(mark.time)}`,
                }),
              ],
              "actions",
            ],
          ]),
    );
  }

  const whole = panel(visit.signal, {
    /** @returns {Promise<Api.Chart>} */
    load: (signal) => get("chart", { series: name, width: PERIODS }, signal),
    show(data) {
      if (data.readings + data.revisions === 0)
        return empty("No readings", "Nothing has ever been stored under this name.");
      drawn = chart(visit, data, listMarks);
      return drawn.element;
    },
  });
  return [heading(name, null, link("source", name.split("/")[0])), whole.element, past, revisions];
}

/**
 * Every value that one instant has had.
 * @param {string} series
 * @param {string} time
 * @param {AbortSignal} signal
 */
function historyPanel(series, time, signal) {
  const from = Date.parse(time);
  return panel(signal, {
    title: `History of ${instant(time)}`,
    /** @returns {Promise<{ versions: Api.Version[] }>} */
    load: (signal) =>
      get("history", { series, ...bounds({ from, to: from + 1 }), from: time }, signal),
    show: ({ versions }) =>
      table(
        "History",
        versions.filter((version) => version.time === time),
        [
          [
            "Value",
            (version) => [
              reading(version),
              !!version.replicate && muted(` replicate ${version.replicate}`),
            ],
          ],
          ["From pass", ({ pass }) => String(pass), "number"],
          [
            "Until pass",
            ({ superseded_by }) =>
              superseded_by ? String(superseded_by) : badge("current", "good"),
            "number",
          ],
        ],
      ),
  });
}
