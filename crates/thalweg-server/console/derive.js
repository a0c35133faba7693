// @ts-check
// Adding and removing sources that are worked out from others.

import { address } from "./address.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { field, form, input, numberIn, select, textIn } from "./forms.js";
import { may } from "./grants.js";
import { amend, findSource } from "./source-api.js";
import { button, code, confirmed, toolbar } from "./widgets.js";

const STATS = ["mean", "min", "max", "sum", "count", "first", "last"];

/** @param {AbortSignal} signal */
export function deriveForm(signal) {
  const name = input("derived", { required: true, placeholder: "daily" });
  const from = input("from", { placeholder: "weir/*" });
  const formula = input("formula", { placeholder: "{weir/upper} - {weir/lower}" });
  const every = input("every", { placeholder: "1d" });
  const stat = select("stat", Object.fromEntries(STATS.map((one) => [one, one])));
  const zone = input("zone", { placeholder: "UTC" });
  const least = input("min_count", { inputmode: "numeric", placeholder: "1" });

  async function add() {
    const derive = {
      from: textIn(from),
      formula: textIn(formula),
      every: textIn(every),
      stat: textIn(every) && stat.value,
      zone: textIn(zone),
      min_count: numberIn(least),
    };
    const source = name.value.trim();
    // The amendment would replace the derivation of one that is there.
    if (await findSource(source, signal))
      throw new Error(
        `There is a source named "${source}". Choose another name, or remove it first.`,
      );
    if (derive.from && (await get("series", { pattern: derive.from }, signal)).length === 0) {
      const question = `No series matches ${derive.from}. Add ${source} all the same?`;
      if (!(await confirmed(question, "Add", "It stays empty until one does."))) return;
    }
    await amend(source, { derive });
    location.hash = address("source", { name: source });
  }

  return form(
    "Add the derived source",
    add,
    field("Name", name),
    field("From these series", from),
    field("Or by this formula", formula),
    field("For every", every),
    field("Take the", stat),
    field("Zone of the periods", zone),
    field("Fewest readings", least),
  );
}

/**
 * How a source is worked out, with the way to remove it.
 * @param {Api.Me} me
 * @param {Api.Source} source
 * @param {(change: () => Promise<string>) => Promise<void>} act
 */
export function derivationView(me, { name, derivation }, act) {
  if (!derivation) return null;
  const { from, formula, every, stat, zone = "UTC" } = derivation;
  async function remove() {
    if (!(await confirmed(`Delete ${name}, with its readings and their history?`, "Delete")))
      return;
    await act(async () => {
      await amend(name, "delete_source");
      location.hash = address("sources");
      return `${name} is deleted.`;
    });
  }
  return toolbar(
    h(
      "span",
      {},
      every ? `The ${stat} for every ${every} in ${zone}, of ` : "From ",
      code(from ?? formula ?? ""),
    ),
    may(me, "admin", name) && button("Remove", remove, { kind: "danger" }),
  );
}
