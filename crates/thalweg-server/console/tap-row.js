// @ts-check
// One message as the tap shows it.

import { h } from "./dom.js";
import { bytes, count } from "./format.js";
import { badge, muted } from "./widgets.js";

/**
 * An absent list was not recorded, and an empty one says that no station took it.
 * @param {string[] | undefined} stations
 */
function receivers(stations) {
  if (!stations)
    return h("span", { class: "unknown", title: "Who took it was not recorded" }, "not known");
  if (stations.length === 0)
    return h("span", { class: "none", title: "No station took it" }, "none");
  // Boxed, so that a station that is named "none" is not mistaken for it.
  return stations.map((station) => h("span", { class: "station" }, station));
}

/** @type {import("./table.js").Column<Api.TapMessage>[]} */
export const TAP_COLUMNS = [
  ["Time (UTC)", ({ t }) => new Date(t).toISOString().slice(11, 23), "short"],
  ["Stream", ({ subject }) => subject],
  [
    "Outcome",
    ({ outcome, held, diverted }) => [
      badge(outcome),
      held && [" ", badge("held", "warn")],
      diverted && [" ", badge(`diverted to ${diverted}`, "warn")],
    ],
  ],
  [
    "From",
    ({ from, from_station }) =>
      from_station ? h("span", { class: "station", title: from }, from_station) : muted(from),
  ],
  ["To stations", ({ to_stations }) => receivers(to_stations)],
  ["Size", ({ size }) => bytes(size), "number"],
  [
    "Path",
    ({ hops }) =>
      hops.map(({ node, at_us }) => h("span", { class: "hop" }, `${node} ${count(at_us)} µs`)),
  ],
  [
    "Id",
    ({ id, reply_to }) => muted(id, reply_to && h("div", {}, `in reply to ${reply_to}`)),
    "short",
  ],
];
