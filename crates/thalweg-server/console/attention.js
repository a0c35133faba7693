// @ts-check
// What is wrong anywhere, the worst first, each with the way to its remedy.

import { address } from "./address.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { counted } from "./format.js";
import { isAdmin, literal, may } from "./grants.js";
import { panel } from "./panel.js";
import { table } from "./table.js";
import { badge, link } from "./widgets.js";

/** @typedef {{ kind: string, page: string, name: string, cause: string }} Concern */

/**
 * The worst first, each with its tone and the words of its link.
 * @type {Map<string, ["bad" | "warn", string]>}
 */
const KINDS = new Map([
  ["refused", ["bad", "Review"]],
  ["failed", ["bad", "Open"]],
  ["stopped", ["bad", "Open"]],
  ["silent", ["warn", "Open"]],
  ["contested", ["warn", "Keep or drop"]],
  ["conflict", ["warn", "Compare"]],
  ["dead", ["warn", "Redrive or purge"]],
  ["paused", ["warn", "Open"]],
  ["held", ["warn", "Release or drop"]],
]);

/**
 * @param {Visit} visit
 * @param {string} [source] Only this one's troubles, and of those only what has no panel of its own.
 */
export function attention({ signal, me }, source) {
  /** @param {AbortSignal} signal @returns {Promise<Concern[]>} */
  async function load(signal) {
    /** @param {boolean} isAllowed @param {string} path @param {import("./address.js").Query} query */
    const ask = async (isAllowed, path, query = {}) => (isAllowed ? get(path, query, signal) : []);
    const isAll = source === undefined;
    /** @type {[Api.Health[], Api.Conflict[], Api.Feed[], Api.RouteStatus[], string[]]} */
    const [sources, conflicts, feeds, routes, holders] = await Promise.all([
      ask(may(me, "read") || may(me, "approve"), "status", { pattern: source && literal(source) }),
      ask(may(me, "read"), "conflicts", { pattern: source && `${literal(source)}/*` }),
      ask(isAll && may(me, "work"), "feeds"),
      ask(isAll && isAdmin(me), "routes/status"),
      ask(isAll && isAdmin(me), "held/routes").then((all) => stillHolding(all, signal)),
    ]);
    const order = [...KINDS.keys()];
    return [
      ...sources
        .flatMap(ofSource)
        .filter(({ kind }) => isAll || ["failed", "silent"].includes(kind)),
      ...ofConflicts(conflicts),
      ...routes
        .filter(({ missed }) => missed > 0)
        .map(({ route, missed }) => ({
          kind: "stopped",
          page: "feed",
          name: route.feed,
          cause: `A trim took ${counted(missed, "event")} that the route ${route.name} had not copied.`,
        })),
      ...feeds
        .filter(({ dead }) => dead > 0)
        .map(({ name, dead }) => ({
          kind: "dead",
          page: "feed",
          name,
          cause: counted(dead, "dead letter"),
        })),
      ...feeds
        .filter(({ is_paused, ready }) => is_paused && ready > 0)
        .map(({ name, ready }) => ({
          kind: "paused",
          page: "feed",
          name,
          cause: `${counted(ready, "unit waits", "units wait")} for it to be resumed.`,
        })),
      ...holders.map((name) => ({
        kind: "held",
        page: "held",
        name,
        cause: "It holds units that wait for a decision.",
      })),
    ].sort((a, b) => order.indexOf(a.kind) - order.indexOf(b.kind));
  }

  /** @param {Concern} concern */
  function remedy({ kind, page, name }) {
    const words = KINDS.get(kind)?.[1] ?? "Open";
    return (
      !source && h("a", { href: address(page, { name }), "aria-label": `${words}: ${name}` }, words)
    );
  }

  return panel(signal, {
    title: "Needs attention",
    isRare: true,
    isLive: true,
    load,
    show: (concerns) =>
      concerns.length > 0 &&
      table("Needs attention", concerns, [
        ["What", ({ kind }) => badge(kind, KINDS.get(kind)?.[0]), "short"],
        ["Where", ({ page, name }) => link(page, name)],
        ["Why", ({ cause }) => cause],
        ["Remedy", remedy, "actions"],
      ]),
  });
}

/**
 * Each unreadable file stands in place of the failure that sums them up.
 * @param {Api.Health} health
 * @returns {Concern[]}
 */
function ofSource({ source: name, troubles, unreadable = [] }) {
  const all = [
    ...unreadable.map(({ file, error }) => ({ kind: "failed", message: `${file}: ${error}` })),
    ...troubles.filter(({ kind }) => kind !== "failed" || unreadable.length === 0),
  ];
  // The server's own words for a contest name a command.
  const contest = "The source has changed readings that were corrected.";
  return all.map(({ kind, message }) => ({
    kind,
    page: "source",
    name,
    cause: kind === "contested" ? contest : message,
  }));
}

/** @param {Api.Conflict[]} conflicts @returns {Concern[]} */
function ofConflicts(conflicts) {
  const counts = new Map();
  for (const { scope } of conflicts) counts.set(scope, (counts.get(scope) ?? 0) + 1);
  return [...counts].map(([name, count]) => ({
    kind: "conflict",
    page: "conflicts",
    name,
    cause: `${counted(count, "write")} from a replica met another value.`,
  }));
}

/**
 * The server lists every route that has ever held a unit.
 * @param {string[]} routes
 * @param {AbortSignal} signal
 */
async function stillHolding(routes, signal) {
  const pages = await Promise.all(routes.map((route) => get("held", { route }, signal)));
  return routes.filter((_, index) => pages[index].length > 0);
}
