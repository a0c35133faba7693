// @ts-check
// Every feed with its depth, and the routes that fill them.

import { get } from "../api.js";
import { isAdmin } from "../grants.js";
import { panel } from "../panel.js";
import { routesPanel } from "../routes.js";
import { table } from "../table.js";
import { code, empty, figure, heading, link } from "../widgets.js";

/** @type {import("../table.js").Column<Api.Depth>[]} */
export const DEPTH = [
  ["Ready", ({ ready }) => figure(ready), "number"],
  ["Delayed", ({ delayed }) => figure(delayed), "number"],
  ["In flight", ({ in_flight }) => figure(in_flight), "number"],
  ["Dead", ({ dead }) => figure(dead, "bad"), "number"],
  ["Blocked", ({ blocked }) => figure(blocked), "number"],
  ["Paused", ({ is_paused }) => (is_paused ? "yes" : "")],
];

/** @param {Visit} visit */
export function feedsPage({ signal, me }) {
  return [
    heading("Feeds", "Units of work that wait for a worker. Open a feed for its dead letters."),
    panel(signal, { isLive: true, load: (signal) => get("feeds", {}, signal), show: feedTable })
      .element,
    isAdmin(me) && routesPanel(signal).element,
  ];
}

/** @param {Api.Feed[]} feeds */
function feedTable(feeds) {
  if (feeds.length === 0)
    return empty(
      "No feeds yet",
      "A feed appears when a unit is pushed to it, by ",
      code("thalweg feed push"),
      " or by a route.",
    );
  return table("Feeds", feeds, [["Feed", ({ name }) => link("feed", name)], ...DEPTH]);
}
