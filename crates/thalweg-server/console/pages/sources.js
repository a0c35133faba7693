// @ts-check
// The first page: what needs attention, and then every source.

import { get } from "../api.js";
import { attention } from "../attention.js";
import { deriveForm } from "../derive.js";
import { h } from "../dom.js";
import { ago, moment } from "../format.js";
import { finder } from "../forms.js";
import { granted, may, sourceOf } from "../grants.js";
import { panel } from "../panel.js";
import { COUNTS } from "../report.js";
import { sparklines } from "../sparkline.js";
import { table } from "../table.js";
import { upload } from "../upload.js";
import { badge, code, empty, fold, heading, link, muted } from "../widgets.js";

/** @typedef {Api.Source & { age?: string }} Row */
/** @typedef {import("../table.js").Column<Row>} Column */

/** @param {Visit} visit */
export function sourcesPage(visit) {
  const concerns = attention(visit);
  const sparkline = sparklines(visit.signal);
  const search = finder("Find a source", visit.query, () => sources.repaint());
  const sources = panel(visit.signal, {
    title: "All sources",
    tools: search.element,
    isLive: true,
    /** @returns {Promise<Row[]>} */
    async load(signal) {
      /** @type {Api.Source[]} */
      const all = await get("sources", {}, signal);
      all.push(...(await partlyReadable(visit.me, all, signal)));
      // The age is part of the data, so that the list is painted again as it grows.
      return all.map((one) => ({ ...one, age: one.last_new_at && ago(one.last_new_at) }));
    },
    show: (all) =>
      all.length === 0
        ? empty("No sources yet", "Drop a file below, or run ", code("thalweg ingest FILE"), ".")
        : sourceTable(
            all.filter(({ name }) => search.finds(name)),
            sparkline,
          ),
  });
  return [
    heading(
      "Sources",
      "Each is one lineage of files or answers. The counts are those of its latest pass.",
    ),
    concerns.element,
    sources.element,
    upload(visit, () => Promise.all([sources.reload(), concerns.reload()])),
    may(visit.me, "admin") && fold("Add a derived source", () => deriveForm(visit.signal)),
  ];
}

/**
 * The server lists no source of which the caller may read only some series.
 * @param {Api.Me} me
 * @param {Api.Source[]} listed
 * @param {AbortSignal} signal
 * @returns {Promise<Api.Source[]>}
 */
async function partlyReadable(me, listed, signal) {
  const patterns = granted(me, "read");
  if (patterns.includes("*")) return [];
  /** @type {Api.Series[][]} */
  const series = await Promise.all(patterns.map((pattern) => get("series", { pattern }, signal)));
  const names = new Set(series.flat().map(({ name }) => sourceOf(name)));
  for (const { name } of listed) names.delete(name);
  return [...names].map((name) => ({ name, withheld: true }));
}

/** @param {Row[]} sources @param {ReturnType<typeof sparklines>} sparkline */
function sourceTable(sources, sparkline) {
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
    ["Lately", ({ name, applied }) => applied && sparkline(name, applied.pass), "short"],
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
