// @ts-check
// The first page: what needs attention, and then every source.

import { get } from "../api.js";
import { attention } from "../attention.js";
import { deriveForm } from "../derive.js";
import { h } from "../dom.js";
import { ago, moment } from "../format.js";
import { finder } from "../forms.js";
import { may } from "../grants.js";
import { panel } from "../panel.js";
import { COUNTS } from "../report.js";
import { table } from "../table.js";
import { upload } from "../upload.js";
import { badge, code, empty, fold, heading, link, muted } from "../widgets.js";

/** @typedef {Api.Source & { age?: string }} Row */
/** @typedef {import("../table.js").Column<Row>} Column */

/** @param {Visit} visit */
export function sourcesPage(visit) {
  const concerns = attention(visit);
  const search = finder("Find a source", visit.query, () => sources.repaint());
  const sources = panel(visit.signal, {
    title: "All sources",
    tools: search.element,
    isLive: true,
    /** @returns {Promise<Row[]>} */
    async load(signal) {
      /** @type {Api.Source[]} */
      const all = await get("sources", {}, signal);
      // The age is part of the data, so that the list is painted again as it grows.
      return all.map((one) => ({ ...one, age: one.last_new_at && ago(one.last_new_at) }));
    },
    show: (all) =>
      all.length === 0
        ? empty("No sources yet", "Drop a file below, or run ", code("thalweg ingest FILE"), ".")
        : sourceTable(all.filter(({ name }) => search.finds(name))),
  });
  return [
    heading(
      "Sources",
      "Each is one lineage of files or answers. The counts are those of its latest pass.",
    ),
    concerns.element,
    sources.element,
    upload(visit, () => Promise.all([sources.reload(), concerns.reload()])),
    may(visit.me, "admin") && fold("Add a derived source", deriveForm),
  ];
}

/** @param {Row[]} sources */
function sourceTable(sources) {
  if (sources.length === 0) return empty("None found", "No source has that in its name.");
  /** @param {(pass: Api.Pass) => Content} cell @returns {Column[1]} */
  const latest =
    (cell) =>
    ({ refused, applied }) => {
      const pass = refused ?? applied;
      return pass && cell(pass);
    };
  return table("Sources", sources, [
    [
      "Source",
      ({ name, derivation }) => [link("source", name), derivation && [" ", badge("derived")]],
    ],
    [
      "Latest pass",
      (source) =>
        latest(({ status, pass }) => [badge(status), muted(` ${pass}`)])(source) ??
        muted(source.withheld ? "not shown to this token" : "none applied"),
      "short",
    ],
    [
      "Last new reading",
      ({ last_new_at: at, age }) =>
        at && h("time", { datetime: at, title: `${moment(at)} UTC` }, age),
      "short",
    ],
    ...COUNTS.map(([title, cell, kind]) => /** @type {Column} */ ([title, latest(cell), kind])),
  ]);
}
