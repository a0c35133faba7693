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
    unreadableFiles(signal),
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
 * The watched files that failed, if there are any.
 * @param {AbortSignal} signal
 * @param {string} [source] Only those of this one.
 */
export function unreadableFiles(signal, source) {
  return panel(signal, {
    title: "Watched files that could not be read",
    isRare: true,
    isLive: true,
    /** @returns {Promise<Api.Unreadable[]>} */
    load: (signal) => get("unreadable", {}, signal),
    show(all) {
      const files = all.filter((file) => source === undefined || file.source === source);
      return (
        files.length > 0 &&
        table("Unreadable files", files, [
          ["Source", (file) => link("source", file.source)],
          ["File", ({ file }) => file],
          ["Error", ({ error }) => error],
        ])
      );
    },
  }).element;
}
