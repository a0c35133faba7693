// @ts-check
// Writes that were made on a replica, and met other values when they reached the store.

import { address } from "../address.js";
import { get, request } from "../api.js";
import { h } from "../dom.js";
import { count, instant, moment, reading, zoned } from "../format.js";
import { literal, may, mayCorrect } from "../grants.js";
import { panel } from "../panel.js";
import { table } from "../table.js";
import { around, bounds, millis } from "../time-axis.js";
import { button, empty, heading, muted } from "../widgets.js";

/** @param {Api.Conflict} conflict */
const isOfReadings = ({ table }) => table === "readings";

/** @param {Visit} visit */
export function conflictsPage({ query, signal, me }) {
  const scope = query.get("name") ?? "";
  if (!scope) return [heading("Conflicts", "Open one from the first page.")];

  /** @param {Api.Conflict} conflict */
  const dismiss = ({ id }) =>
    conflicts.act(async () => {
      await request("DELETE", "conflicts", { scope, id });
      return "Dismissed. The store's value stands.";
    });

  /** @param {Api.Conflict} conflict */
  function actions(conflict) {
    const isAllowed = isOfReadings(conflict) ? mayCorrect(me, scope) : may(me, "admin", scope);
    const label = `Dismiss the conflict at ${conflict.rows[0].key}`;
    return isAllowed && button("Dismiss", () => dismiss(conflict), { label });
  }

  /** @type {ReturnType<typeof panel>} */
  const conflicts = panel(signal, {
    isLive: true,
    /** @returns {Promise<Api.Conflict[]>} */
    load: (signal) => get("conflicts", { pattern: literal(scope) }, signal),
    show: (all) =>
      all.length === 0
        ? empty("No conflicts", "Every write from a replica has been applied, or dismissed here.")
        : table("Conflicts", all, [
            [zoned("Made"), ({ made_at_ms }) => moment(made_at_ms), "short"],
            ["By", ({ author }) => author],
            ["Row", (one) => [eachRow(one, ({ key }) => place(one, key)), theRest(one)], "short"],
            ["Was", (one) => eachRow(one, ({ was }) => value(one, was))],
            ["The replica says", (one) => eachRow(one, ({ replica }) => value(one, replica))],
            ["The store had", (one) => eachRow(one, ({ store }) => value(one, store))],
            ["Actions", actions, "actions"],
          ]),
  });
  const lead =
    "These writes were not applied. Each can be kept on its replica. " +
    "To take a reading's value here instead, open it, correct it, and dismiss the conflict.";
  return [
    heading(`Conflicts in ${scope}`, lead, h("a", { href: address("sources") }, "Sources")),
    conflicts.element,
  ];
}

/** @param {Api.Conflict} conflict @param {(row: Api.Conflict["rows"][0]) => Content} cell */
const eachRow = ({ rows }, cell) => rows.map((row) => h("div", {}, cell(row)));

/** @param {Api.Conflict} conflict */
function theRest(conflict) {
  const more = conflict.row_count - conflict.rows.length;
  if (more === 0) return undefined;
  const last = place(conflict, conflict.last_key);
  return h("div", {}, h("strong", {}, `and ${count(more)} more, through `), last);
}

/**
 * A reading's key is its time, and then any replicate after a `#`.
 * @param {Api.Conflict} conflict
 * @param {string} key
 */
function place(conflict, key) {
  if (!isOfReadings(conflict)) return `${conflict.table}: ${key}`;
  const [time, replicate] = key.split("#");
  const view = bounds(around([millis(time)]));
  const href = address("series", { name: conflict.scope, tab: "Readings", ...view });
  return h("a", { href }, instant(time), replicate && `, replicate ${Number(replicate)}`);
}

/**
 * A reading's row is its value, its pass and any qualifier.
 * @param {Api.Conflict} conflict
 * @param {string | null} json
 */
function value(conflict, json) {
  if (json === null) return muted("nothing");
  // A replica can send any text, and a long one is cut.
  const [, number, qualifier] = /^\[([-+.\deE]+),\w+(?:,"([^"\\]*)")?\]$/.exec(json) ?? [];
  return isOfReadings(conflict) && number ? reading({ value: Number(number), qualifier }) : json;
}
