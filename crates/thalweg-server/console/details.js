// @ts-check
// What a series is, and what it is called.

import { address } from "./address.js";
import { fill, h } from "./dom.js";
import { field, form, input, numberIn, textIn } from "./forms.js";
import { may, mayCorrect, sourceOf } from "./grants.js";
import { amend } from "./source-api.js";
import { notice } from "./widgets.js";

/** @type {(keyof Api.Series)[]} */
const METADATA = ["unit", "description", "latitude", "longitude", "tags", "min", "max"];

/**
 * @param {Api.Me} me
 * @param {Api.Series} series
 * @param {() => Promise<Api.Series | undefined>} reload
 */
export function details(me, series, reload) {
  const source = sourceOf(series.name);
  const said = h("div", { role: "status" });
  const readonly = !mayCorrect(me, series.name);
  const [unit, description, latitude, longitude] = /** @type {const} */ ([
    "unit",
    "description",
    "latitude",
    "longitude",
  ]).map((name) => input(name, { value: String(series[name] ?? ""), readonly }));
  const newName = input("rename", { value: series.name.slice(source.length + 1), required: true });

  async function describe() {
    fill(said);
    const typed = new Map([
      [unit, /** @type {string | number | undefined} */ (textIn(unit))],
      [description, textIn(description)],
      [latitude, numberIn(latitude)],
      [longitude, numberIn(longitude)],
    ]);
    const edits = [...typed].filter(([control]) => control.value !== control.defaultValue);
    // The amendment replaces all that is known, so what was not edited is sent back as it is now.
    const now = (await reload()) ?? series;
    const metadata = Object.fromEntries([
      ...METADATA.map((name) => [name, now[name]]),
      ...edits.map(([control, value]) => [control.name, value]),
    ]);
    await amend(source, { describe: { series: series.name, metadata } });
    for (const [control] of edits) control.defaultValue = control.value;
    await reload();
    fill(said, notice("good", "Saved."));
  }

  async function rename() {
    const to = `${source}/${newName.value.trim()}`;
    await amend(source, { rename_series: { from: series.name, to } });
    location.replace(address("series", { name: to, tab: "Details" }));
  }

  const fields = [
    field("Unit", unit),
    field("Description", description),
    field("Latitude", latitude),
    field("Longitude", longitude),
  ];
  return [
    readonly ? h("div", { class: "fields" }, fields) : form("Save", describe, fields),
    said,
    may(me, "admin", source) && [
      h("h3", {}, "Rename"),
      form("Rename", rename, field("New name. Files that use the old one still reach it", newName)),
    ],
  ];
}
