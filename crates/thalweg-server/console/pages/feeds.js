// @ts-check
// Every feed with its depth, and the routes that fill them.

import { get } from "../api.js";
import { h } from "../dom.js";
import { count } from "../format.js";
import { isAdmin } from "../grants.js";
import { panel } from "../panel.js";
import { table } from "../table.js";
import { code, empty, figure, heading, link, muted } from "../widgets.js";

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
    isAdmin(me) &&
      panel(signal, {
        title: "Routes",
        load: (signal) => get("routes", {}, signal),
        show: routeTable,
      }).element,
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

/** @param {Api.Route[]} routes */
function routeTable(routes) {
  if (routes.length === 0)
    return empty(
      "No routes",
      "To turn events into work, run ",
      code("thalweg route add NAME PATTERN FEED"),
      ".",
    );
  return table("Routes", routes, [
    ["Route", ({ name }) => name],
    ["From streams", ({ pattern }) => code(pattern)],
    ["To feed", ({ feed }) => link("feed", feed)],
    ["Rules", ({ rules }) => (rules.length ? rules.map(ruleLine) : muted("none"))],
  ]);
}

/** @param {Api.Rule} rule */
function ruleLine({ name, action, subject = "*", key, min_size, max_size }) {
  const tests = [
    subject !== "*" && `stream ${subject}`,
    key && `key ${key}`,
    typeof min_size === "number" && `at least ${count(min_size)} B`,
    typeof max_size === "number" && `at most ${count(max_size)} B`,
  ].filter(Boolean);
  return h(
    "div",
    {},
    `${name}: `,
    action === "hold" ? "hold" : ["divert to ", link("feed", action.divert)],
    muted(` ${tests.length ? `if ${tests.join(", ")}` : "all"}`),
  );
}
