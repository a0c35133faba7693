// @ts-check
// Controls that take input, and reading what was typed.

import { remember } from "./address.js";
import { fill, h } from "./dom.js";
import { instant } from "./format.js";
import { failure, once } from "./widgets.js";
import { instantsAt, offsetMillis, zone } from "./zone.js";

/** @param {string} label @param {HTMLElement} control @param {Content} [hint] */
export const field = (label, control, hint) =>
  h("label", { class: "field" }, h("span", {}, label), control, hint && h("small", {}, hint));

/** @param {string} name @param {Record<string, string | boolean | undefined>} attributes */
export const input = (name, attributes = {}) =>
  h("input", { name, spellcheck: "false", autocomplete: "off", ...attributes });

/** @param {string} label @param {HTMLInputElement} box @param {Content} [hint] */
export function checkbox(label, box, hint) {
  box.type = "checkbox";
  return h("label", { class: "check" }, box, h("span", {}, label), hint && h("small", {}, hint));
}

/** @param {string} name @param {Record<string, string>} choices The text of each value. */
export const select = (name, choices) =>
  h(
    "select",
    { name },
    Object.entries(choices).map(([value, text]) => h("option", { value }, text)),
  );

/**
 * A form that is not sent again while `action` is under way, and shows what that throws.
 * @param {string} verb
 * @param {() => unknown} action
 * @param {Content[]} content
 */
export function form(verb, action, ...content) {
  const [sender, trouble] = [h("button", {}, verb), h("div", { class: "whole" })];
  /** @param {Event} event */
  function submit(event) {
    event.preventDefault();
    fill(trouble);
    once(sender, action).catch((error) => fill(trouble, failure(error)));
  }
  return h("form", { class: "fields", submit }, content, sender, trouble);
}

/**
 * A box that narrows a list, and keeps its text in the address.
 * @param {string} label
 * @param {URLSearchParams} query
 * @param {() => unknown} onChange
 */
export function finder(label, query, onChange) {
  const value = query.get("find") ?? "";
  const element = input("find", { type: "search", "aria-label": label, placeholder: label, value });
  element.addEventListener("input", () => {
    remember({ find: element.value || undefined });
    onChange();
  });
  return {
    element,
    /** @param {(string | undefined)[]} texts */
    finds: (...texts) =>
      texts.join("\n").toLowerCase().includes(element.value.trim().toLowerCase()),
  };
}

/**
 * What was typed, unless that is nothing.
 * @param {{ value: string }} control
 */
export const textIn = ({ value }) => value.trim() || undefined;

/**
 * A comma is refused, since 1,234 has two meanings.
 * @param {HTMLInputElement} control
 */
export function numberIn(control) {
  const text = textIn(control)?.replace("−", "-");
  if (text === undefined) return undefined;
  if (/^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(text) && Number.isFinite(Number(text)))
    return Number(text);
  throw new Error(`"${text}" is not a number. Write it as in -1234.5, with no commas.`);
}

/**
 * The instant that was typed, and the next that a reading can have, in RFC 3339. With no offset, it is
 * in the page's zone.
 * @param {HTMLInputElement} control
 */
export function instantIn({ value }) {
  const spelling =
    /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d)(:\d\d)?(?:\.(\d{1,6}))? ?(?:(Z|UTC)|([+-][01]\d(?::[0-5]\d){1,2}))?$/i;
  const [, day, minute, second = ":00", fraction = "", utc, offset] =
    spelling.exec(value.trim()) ?? [];
  const text = `${day}T${minute}${second}`;
  const clock = new Date(`${text}Z`);
  // A browser may take 30 February for a day in March.
  if (!clock.toJSON()?.startsWith(text))
    throw new Error(`"${value}" is not a time. Write it as in 2026-04-06 09:00, in ${zone()}.`);
  const [whole, again] =
    utc || offset ? [clock.getTime() - offsetMillis(offset ?? "")] : instantsAt(clock.getTime());
  if (whole === undefined) throw new Error(`The clocks of ${zone()} skip "${value}".`);
  if (again !== undefined)
    throw new Error(
      `"${value}" comes twice in ${zone()}. Write ${instant(whole)} or ${instant(again)}.`,
    );
  /** @param {number} micros After the whole second. */
  const spelt = (micros) =>
    new Date(whole + Math.floor(micros / 1000))
      .toISOString()
      .replace("Z", `${String(micros % 1000).padStart(3, "0")}Z`);
  const micros = Number(fraction.padEnd(6, "0"));
  return { at: spelt(micros), after: spelt(micros + 1) };
}
