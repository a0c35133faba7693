// @ts-check
// The corrections that stand, with both values where the source has since said otherwise.

import { get } from "./api.js";
import { h } from "./dom.js";
import { instant, moment, period, reading, zoned } from "./format.js";
import { mayCorrect, sourceOf } from "./grants.js";
import { panel } from "./panel.js";
import { amendment } from "./proposal.js";
import { table } from "./table.js";
import { millis } from "./time-axis.js";
import { badge, button, confirmed, empty, link, muted, notice } from "./widgets.js";

/** Of so many contested corrections, so many readings are shown. */
const [MOST_COMPARED, MOST_READINGS] = [50, 10];

/** @typedef {Api.CorrectionRecord & { said?: Api.Reading[], shown?: Api.Reading[] }} Row */

/**
 * @param {Visit} visit
 * @param {string} name A source or a series.
 * @param {() => unknown} onPass
 */
export function correctionsPanel({ signal, me }, name, onPass) {
  const source = sourceOf(name);

  /** @param {AbortSignal} signal @returns {Promise<Row[]>} */
  async function load(signal) {
    /** @type {Row[]} */
    const all = await get("corrections", { source }, signal);
    const rows = all
      .filter((one) => !one.dropped_by && [source, one.correction.series].includes(name))
      .sort((a, b) => Number(!a.contested) - Number(!b.contested) || b.pass - a.pass);
    for (const row of rows.filter(({ contested }) => contested).slice(0, MOST_COMPARED)) {
      const { series, span } = row.correction;
      const query = { series, from: span.from, to: span.to, limit: MOST_READINGS };
      row.said = (await get("readings", { ...query, raw: true }, signal)).versions;
      row.shown = (await get("readings", query, signal)).versions;
    }
    return rows;
  }

  /** @param {"keep" | "drop"} verb @param {Row} shown */
  const decide = (verb, shown) =>
    corrections.act(async () => {
      const send = amendment(source, { [verb]: [shown.id] });
      // The token is taken first, so that it fails if a pass comes after the comparison.
      const { preview } = await send({ dry_run: true });
      const now = (await load(signal)).find(({ id }) => id === shown.id);
      if (
        JSON.stringify(now) !== JSON.stringify(shown) ||
        (await send({ previewed: preview })).dry_run
      )
        return notice(
          "warn",
          "The source has changed since this was shown, so nothing was done. Look again.",
        );
      await onPass();
      return `Correction ${shown.id} is ${verb === "keep" ? "kept" : "dropped"}.`;
    });

  /** @param {Row} row */
  async function drop(row) {
    const then = "The source's own values will show.";
    if (await confirmed(`Drop correction ${row.id}?`, "Drop", then)) await decide("drop", row);
  }

  /** @param {Row} row */
  const actions = (row) =>
    mayCorrect(me, row.correction.series) && [
      row.contested > 0 && button("Keep", () => decide("keep", row), { label: `Keep ${row.id}` }),
      button("Drop", () => drop(row), { kind: "danger", label: `Drop ${row.id}` }),
    ];

  /** @type {ReturnType<typeof panel>} */
  const corrections = panel(signal, {
    title: "Corrections",
    isRare: name === source,
    load,
    show: (rows) =>
      rows.length === 0
        ? name !== source && empty("No corrections", "Readings are as their source sent them.")
        : table("Corrections", rows, [
            [
              "Id",
              ({ id, contested }) => [id, contested > 0 && [" ", badge("contested", "warn")]],
              "short",
            ],
            [
              zoned("Readings"),
              ({ correction }) => [
                link("series", correction.series),
                h("div", {}, when(correction)),
              ],
            ],
            ["Does", (row) => [effect(row.correction), bothValues(row)]],
            [
              "Why",
              ({ correction, author, at }) => [
                correction.reason,
                h("div", {}, muted(author && `${author}, `, moment(at))),
              ],
            ],
            ["Actions", actions, "actions"],
          ]),
  });
  return corrections;
}

/** @param {Api.Correction} correction */
const when = ({ span }) =>
  millis(span.to) - millis(span.from) < 1 ? instant(span.from) : period(span);

/** @param {Api.Correction} correction */
const effect = ({ withdraw, value, scale, offset, offset_end, qualifier }) =>
  [
    withdraw && "withdraws",
    value !== undefined && `sets ${value}`,
    scale !== undefined && `scales by ${scale}`,
    offset !== undefined && `shifts by ${offset}`,
    offset_end !== undefined && `drifting to ${offset_end}`,
    qualifier !== undefined && (qualifier ? `flags ${qualifier}` : "clears flags"),
  ]
    .filter(Boolean)
    .join(", ");

/** @param {Row} row */
function bothValues({ said, shown }) {
  /** @param {Api.Reading[]} readings */
  const values = (readings) =>
    (readings.map(reading).join(", ") || "nothing") +
    (readings.length < MOST_READINGS ? "" : ", …");
  return (
    said &&
    shown && [
      h("div", {}, muted("The source now says "), values(said)),
      h("div", {}, muted("Readers see "), values(shown)),
    ]
  );
}
