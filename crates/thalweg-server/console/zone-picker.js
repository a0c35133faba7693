// @ts-check
// Choosing the zone in which a source's times are shown.

import { h } from "./dom.js";
import { findSource } from "./source-api.js";
import { chooseZone, isKnownZone, zone } from "./zone.js";

/** @param {string} source @param {AbortSignal} signal */
export function zonePicker(source, signal) {
  /** @param {string} value @param {string} text */
  const option = (value, text = value) => h("option", { value }, text);
  const first = h(
    "optgroup",
    { label: "Usual" },
    [...new Set(["UTC", zone()])].map((one) => option(one)),
  );
  const change = () => chooseZone(source, list.value);
  /** @type {HTMLSelectElement} */
  const list = h(
    "select",
    { name: "shown_zone", change },
    first,
    h(
      "optgroup",
      { label: "All" },
      Intl.supportedValuesOf("timeZone").map((one) => option(one)),
    ),
  );
  list.value = zone();

  /** @param {Api.Source | null} found */
  function offerOwn(found) {
    const own = found?.derivation?.zone ?? found?.settings?.options?.zone;
    if (!own || !isKnownZone(own)) return;
    [...first.querySelectorAll("option")].find(({ value }) => value === own)?.remove();
    first.append(option(own, `${own} (station)`));
    list.value = zone();
  }

  // If this fails, so does the rest of the page, which says why.
  findSource(source, signal).then(offerOwn, () => {});
  return h("label", { class: "zone" }, "Times in", list);
}
