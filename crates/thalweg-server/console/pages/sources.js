// @ts-check
// Every source, and how it stands.

import { get } from "../api.js";
import { moment } from "../format.js";
import { panel } from "../panel.js";
import { COUNTS } from "../report.js";
import { table } from "../table.js";
import { upload } from "../upload.js";
import { badge, code, empty, heading, link, muted } from "../widgets.js";

/** @typedef {import("../table.js").Column<Api.Source>} Column */

/** @param {Visit} visit */
export function sourcesPage({ signal }) {
  const sources = panel(signal, {
    isLive: true,
    load: (signal) => get("sources", {}, signal),
    show: sourceTable,
  });
  return [
    heading(
      "Sources",
      "Each is one lineage of files or answers. The counts are those of its latest pass.",
    ),
    sources.element,
    troubles(signal),
    upload(signal, sources.reload),
  ];
}

/** @param {Api.Source[]} sources */
function sourceTable(sources) {
  if (sources.length === 0)
    return empty("No sources yet", "Drop a file below, or run ", code("thalweg ingest FILE"), ".");
  /** @param {(pass: Api.Pass) => Content} cell @returns {Column[1]} */
  const latest =
    (cell) =>
    ({ refused, applied }) => {
      const pass = refused ?? applied;
      return pass && cell(pass);
    };
  const refusedFirst = [...sources].sort((a, b) => Number(!a.refused) - Number(!b.refused));
  return table("Sources", refusedFirst, [
    ["Source", ({ name }) => link("source", name)],
    [
      "Latest pass",
      (source) =>
        latest(({ status, pass }) => [badge(status), muted(` ${pass}`)])(source) ??
        muted(source.withheld ? "not shown to this token" : "none applied"),
      "short",
    ],
    ["When (UTC)", latest(({ at }) => moment(at)), "short"],
    ...COUNTS.map(([title, cell, kind]) => /** @type {Column} */ ([title, latest(cell), kind])),
  ]);
}

/**
 * The sources that have failed or gone silent, if there are any.
 * @param {AbortSignal} signal
 * @param {string} [source] Only this one.
 */
export function troubles(signal, source) {
  return panel(signal, {
    title: "Failed or silent",
    isRare: true,
    isLive: true,
    /** @returns {Promise<Api.Health[]>} */
    load: (signal) => get("status", {}, signal),
    show(all) {
      const rows = all
        .filter((health) => source === undefined || health.source === source)
        .flatMap(troubleRows);
      return (
        rows.length > 0 &&
        table("Failed or silent", rows, [
          ["Source", (row) => link("source", row.source)],
          ["What", ({ what }) => what],
          ["Cause", ({ cause }) => cause],
        ])
      );
    },
  }).element;
}

/**
 * A row for each unreadable file, in place of the failure that sums them up.
 * @param {Api.Health} health
 */
function troubleRows({ source, troubles, unreadable = [] }) {
  const shown = troubles.filter(
    ({ kind }) => kind === "silent" || (kind === "failed" && unreadable.length === 0),
  );
  return [
    ...unreadable.map(({ file, error }) => ({ source, what: file, cause: error })),
    ...shown.map(({ kind, message }) => ({ source, what: kind, cause: message })),
  ];
}
