// @ts-check
// The units that rules have held back from their feeds.

import { get, post, request } from "../api.js";
import { fill, h } from "../dom.js";
import { bytes } from "../format.js";
import { panel } from "../panel.js";
import { table } from "../table.js";
import { button, confirmed, empty, failure, heading, link, toolbar } from "../widgets.js";

/** How many units the server lists at once. */
const FULL_PAGE = 1000;

/** @typedef {{ route: string, units: Api.Held[] }} Holding */

/** @param {Visit} visit */
export function heldPage({ signal }) {
  /**
   * For each route that was paged through, the offset after which its list begins.
   * @type {Map<string, number>}
   */
  const after = new Map();

  /** @param {Api.Held} unit */
  const release = ({ route, offset, id, feed }) =>
    held.act(async () => {
      await post("held/release", { route, offset });
      return `Released ${id} to ${feed}.`;
    });

  /** @param {Api.Held} unit */
  async function drop({ route, offset, id }) {
    if (!(await confirmed(`Drop ${id}, so that it never reaches its feed?`, "Drop"))) return;
    await held.act(() => request("DELETE", "held", { route, offset }).then(() => `Dropped ${id}.`));
  }

  /** @param {AbortSignal} signal @returns {Promise<Holding[]>} */
  async function load(signal) {
    /** @type {string[]} */
    const routes = await get("held/routes", {}, signal);
    const all = await Promise.all(
      routes.map(async (route) => ({
        route,
        units: await get("held", { route, after: after.get(route) }, signal),
      })),
    );
    return all.filter(({ route, units }) => units.length > 0 || after.has(route));
  }

  /** @param {Holding} holding @returns {Content} */
  const showRoute = ({ route, units }) => [
    h("h2", {}, `Route ${route}`),
    table(`Held by ${route}`, units, [
      ["Unit", (unit) => unitView(unit, signal)],
      ["Offset", ({ offset }) => String(offset), "number"],
      ["Size", ({ size }) => bytes(size), "number"],
      ["Why", ({ rule, reason }) => reason ?? `rule ${rule}`],
      ["Bound for", ({ feed }) => link("feed", feed)],
      [
        "Actions",
        (unit) => [
          button("Release", () => release(unit), { label: `Release ${unit.id} from ${route}` }),
          button("Drop", () => drop(unit), {
            kind: "danger",
            label: `Drop ${unit.id} from ${route}`,
          }),
        ],
        "actions",
      ],
    ]),
    toolbar(
      after.has(route) && button("Back to the first", () => (after.delete(route), held.reload())),
      units.length >= FULL_PAGE &&
        button(
          "Next thousand",
          () => (after.set(route, units[units.length - 1].offset), held.reload()),
        ),
    ),
  ];

  const held = panel(signal, {
    isLive: true,
    load,
    show: (all) =>
      all.length
        ? all.map(showRoute)
        : empty(
            "Nothing is held",
            "A unit that a route's rule holds waits here until it is released or dropped.",
          ),
  });
  return [
    heading("Held units", "Work that a rule has kept from its feed, or that is too large for it, for someone to decide on."),
    held.element,
  ];
}

/**
 * A body can be large, so it is loaded only when opened.
 * @param {Api.Held} unit
 * @param {AbortSignal} signal
 */
function unitView({ id, route, offset }, signal) {
  const body = h("pre");
  const toggle = async () =>
    fill(body, await get("held/body", { route, offset }, signal).catch(failure));
  return h("details", { toggle }, h("summary", {}, id), body);
}
