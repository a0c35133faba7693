// @ts-check
// The small parts that pages are made of.

import { address } from "./address.js";
import { Problem } from "./api.js";
import { fill, h } from "./dom.js";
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

/** @param {Content[]} content */
export const toolbar = (...content) => h("div", { class: "toolbar" }, content);

/**
 * A section whose content is made when it is first opened.
 * @param {string} title
 * @param {() => Content} make
 */
export function fold(title, make) {
  const body = h("div");
  const toggle = () => body.hasChildNodes() || fill(body, make());
  return h("section", {}, h("details", { class: "fold", toggle }, h("summary", {}, title), body));
}

/**
 * Runs a control's action, unless that is under way. The control is not disabled, which would lose the
 * focus.
 * @param {HTMLElement} control
 * @param {() => unknown} action
 */
export async function once(control, action) {
  if (control.hasAttribute("aria-disabled")) return;
  control.setAttribute("aria-disabled", "true");
  try {
    await action();
  } finally {
    control.removeAttribute("aria-disabled");
  }
}

/**
 * A button that takes no clicks while its action is under way.
 * @param {string} text
 * @param {() => unknown} action
 * @param {{ kind?: "primary" | "danger", label?: string }} options
 *   `label` tells it from others with its text.
 */
export function button(text, action, { kind, label } = {}) {
  // The second click of a double one could land on the row that has taken this one's place.
  const click = (/** @type {MouseEvent} */ event) => event.detail > 1 || once(element, action);
  /** @type {HTMLButtonElement} */
  const element = h("button", { type: "button", class: kind, "aria-label": label, click }, text);
  return element;
}

/**
 * Asks before something is lost.
 * @param {string} question
 * @param {string} verb
 * @param {string} consequence
 * @returns {Promise<boolean>}
 */
export function confirmed(question, verb, consequence = "This cannot be undone.") {
  /** @type {HTMLDialogElement} */
  const dialog = h(
    "dialog",
    { "aria-label": question },
    h("p", {}, h("strong", {}, question)),
    h("p", { class: "muted" }, consequence),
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
