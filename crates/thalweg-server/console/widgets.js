// @ts-check
// The small parts that pages are made of.

import { address } from "./address.js";
import { Problem } from "./api.js";
import { h } from "./dom.js";
import { count } from "./format.js";

/** @typedef {"good" | "warn" | "bad" | "plain"} Tone */

/** @type {Record<string, Tone>} */
const TONES = {
  applied: "good",
  new: "good",
  delivered: "good",
  changed: "warn",
  unaccepted: "warn",
  unresolved: "warn",
  refused: "bad",
  withdrawn: "bad",
};

/** @param {string} word @param {Tone} tone */
export const badge = (word, tone = TONES[word] ?? "plain") =>
  h("span", { class: `badge ${tone}` }, word);

/** @param {Content[]} content */
export const muted = (...content) => h("span", { class: "muted" }, content);

/** @param {string} text */
export const code = (text) => h("code", {}, text);

/**
 * A count that recedes if it is zero, and otherwise takes the tone.
 * @param {number} number
 * @param {Tone} [tone]
 */
export const figure = (number, tone) =>
  h("span", { class: number ? tone && `figure ${tone}` : "muted" }, count(number));

/**
 * A link to the page about something.
 * @param {string} page
 * @param {string} name
 */
export const link = (page, name) => h("a", { href: address(page, { name }) }, name);

/**
 * @param {string} title
 * @param {Content} lead
 * @param {Content} [parent] A link to the page above.
 */
export function heading(title, lead, parent) {
  return h(
    "div",
    { class: "heading" },
    parent && h("p", { class: "parent" }, parent),
    h("h1", { tabindex: -1 }, title),
    lead && h("p", { class: "muted" }, lead),
  );
}

/**
 * What stands where there is nothing to list.
 * @param {string} title
 * @param {Content[]} advice
 */
export const empty = (title, ...advice) =>
  h("div", { class: "empty" }, h("strong", {}, title), h("p", {}, advice));

/** @param {Tone} tone @param {Content[]} content */
export const notice = (tone, ...content) => h("div", { class: `notice ${tone}` }, content);

/** @param {unknown} error */
export function failure(error) {
  const isForbidden = error instanceof Problem && error.status === 403;
  return h(
    "div",
    { class: `notice ${isForbidden ? "warn" : "bad"}`, role: "alert" },
    isForbidden && h("strong", {}, "Not allowed: "),
    error instanceof Error ? error.message : String(error),
  );
}

/** @param {string} label @param {HTMLElement} input */
export const field = (label, input) => h("label", { class: "field" }, h("span", {}, label), input);

/** @param {Content[]} content */
export const toolbar = (...content) => h("div", { class: "toolbar" }, content);

/**
 * A button that takes no clicks while its action is under way. It is not disabled, which would
 * lose the focus.
 * @param {string} text
 * @param {() => unknown} action
 * @param {{ kind?: "primary" | "danger", label?: string }} options
 *   `label` tells it from others with its text.
 */
export function button(text, action, { kind, label } = {}) {
  /** @param {MouseEvent} event */
  const click = async (event) => {
    // The second click of a double one could land on the row that has taken this one's place.
    if (event.detail > 1 || element.hasAttribute("aria-disabled")) return;
    element.setAttribute("aria-disabled", "true");
    try {
      await action();
    } finally {
      element.removeAttribute("aria-disabled");
    }
  };
  const element = h("button", { type: "button", class: kind, "aria-label": label, click }, text);
  return element;
}

/**
 * Asks before what cannot be undone.
 * @param {string} question
 * @param {string} verb
 * @returns {Promise<boolean>}
 */
export function confirmed(question, verb) {
  /** @type {HTMLDialogElement} */
  const dialog = h(
    "dialog",
    { "aria-label": question },
    h("p", {}, h("strong", {}, question)),
    h("p", { class: "muted" }, "This cannot be undone."),
    toolbar(
      button("Cancel", () => dialog.close()),
      button(verb, () => dialog.close("yes"), { kind: "danger" }),
    ),
  );
  const cancel = () => dialog.close();
  addEventListener("hashchange", cancel);
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => {
      removeEventListener("hashchange", cancel);
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    }),
  );
}
