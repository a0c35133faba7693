// @ts-check
// A series as tables: its readings, its revisions, and all that one instant has been.

import { get } from "./api.js";
import { h } from "./dom.js";
import { count, instant, reading, sides, timeOf, zoned } from "./format.js";
import { pager, panel } from "./panel.js";
import { table } from "./table.js";
import { bounds } from "./time-axis.js";
import { badge, button, empty, muted } from "./widgets.js";

const READINGS_A_PAGE = 50;

/**
 * @param {string} series
 * @param {import("./time-axis.js").View} view
 * @param {AbortSignal} signal
 * @param {((chosen: Chosen) => void) | false} onCorrect
 */
export function readingsPanel(series, view, signal, onCorrect) {
  /** @type {ReturnType<typeof pager>} */
  const pages = pager(() => readings.reload());

  /** @param {Api.Version} one @param {Api.Version[]} page */
  function actions(one, page) {
    const isShared = page.some(({ time, replicate }) => time === one.time && replicate);
    const chosen = {
      first: instant(one.time),
      replicate: isShared ? (one.replicate ?? 0) : undefined,
    };
    return (
      onCorrect && button("Correct", () => onCorrect(chosen), { label: `Correct ${timeOf(one)}` })
    );
  }

  const readings = panel(signal, {
    /** @returns {Promise<{ versions: Api.Version[], next?: string }>} */
    load: (signal) =>
      get(
        "readings",
        { series, ...bounds(view), after: pages.after(), limit: READINGS_A_PAGE },
        signal,
      ),
    show: ({ versions, next }) => [
      versions.length === 0
        ? empty("No readings", "There are none here.")
        : table("Readings", versions, [
            [zoned("Time"), timeOf, "short"],
            ["Value", ({ value }) => String(value), "number"],
            ["Qualifier", ({ qualifier }) => qualifier],
            ["Pass", ({ pass }) => String(pass), "number"],
            ["Actions", (one) => actions(one, versions), "actions"],
          ]),
      pages.buttons(next),
    ],
  });
  return readings;
}

/** @param {Api.Chart} data @param {(mark: Api.Mark) => Content} actions */
export const revisionsTable = ({ marks, revisions }, actions) =>
  marks.length === 0
    ? empty("No revisions", "No reading in view was changed or withdrawn.")
    : [
        marks.length < revisions &&
          h(
            "p",
            { class: "muted" },
            `${count(marks.length)} of ${count(revisions)}: zoom in for the rest, and see History for each of one instant.`,
          ),
        table("Revisions", marks, [
          [zoned("Time"), ({ time }) => instant(time), "short"],
          ["Change", (mark) => badge(mark.new === undefined ? "withdrawn" : "changed"), "short"],
          ["Earlier value", (mark) => sides(mark)[0], "number"],
          ["Became", (mark) => sides(mark)[1], "number"],
          ["In pass", ({ pass }) => String(pass), "number"],
          ["Actions", actions, "actions"],
        ]),
      ];

/**
 * Every value that one instant has had.
 * @param {string} series
 * @param {string} time
 * @param {AbortSignal} signal
 */
export function historyPanel(series, time, signal) {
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
