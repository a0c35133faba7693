// @ts-check
// A part of a page that loads by itself, so that its failure leaves the rest standing.

import { Problem } from "./api.js";
import { fill, h } from "./dom.js";
import { latestOnly, pause } from "./tasks.js";
import { button, failure, notice, toolbar } from "./widgets.js";

const REFRESH_MS = 5000;

/**
 * @template Data
 * @param {AbortSignal} signal
 * @param {{
 *   title?: string,
 *   load: (signal: AbortSignal) => Promise<Data>,
 *   show: (data: Data) => Content,
 *   isLive?: boolean,
 *   isRare?: boolean,
 * }} options A live panel loads again every few seconds. One that shows nothing is hidden, and
 * a rare one is hidden from the start.
 */
export function panel(signal, { title, load, show, isLive, isRare }) {
  const [said, body] = [
    h("div", { role: "status" }),
    h("div", {}, h("p", { class: "loading" }, "Loading…")),
  ];
  const element = h(
    "section",
    { tabindex: -1, "aria-label": title, hidden: isRare },
    title && h("h2", {}, title),
    said,
    body,
  );
  const nextLoad = latestOnly(signal);
  let shown = "";

  /** @param {string} state Tells whether anything has changed. @param {() => Content} content */
  function paint(state, content) {
    if (state === shown) return;
    shown = state;
    const focused = body.contains(document.activeElement) && document.activeElement;
    fill(body, content());
    element.hidden = !focused && !body.hasChildNodes() && !said.hasChildNodes();
    if (!focused) return;
    const twin = [...body.querySelectorAll("a, button")].find(
      (other) => identity(other) === identity(focused),
    );
    /** @type {HTMLElement} */ (twin ?? element).focus({ preventScroll: true });
  }

  async function reload() {
    const wanted = nextLoad();
    try {
      const data = await load(wanted);
      if (wanted.aborted) return;
      paint(JSON.stringify(data), () => show(data));
    } catch (error) {
      if (wanted.aborted) return;
      const isFinal = error instanceof Problem && error.status >= 400 && error.status < 500;
      paint(String(error), () => [
        failure(error),
        !isFinal && toolbar(button("Try again", reload)),
      ]);
      if (isFinal) return;
    }
    if (isLive) reloadLater(wanted);
  }

  /** @param {AbortSignal} wanted */
  async function reloadLater(wanted) {
    do await pause(REFRESH_MS, wanted);
    while (document.hidden && !wanted.aborted);
    if (!wanted.aborted) reload();
  }

  /**
   * Makes a change, loads again, and says what came of it.
   * @param {() => Promise<string | Node>} change
   */
  async function act(change) {
    fill(said);
    const outcome = await change().catch(failure);
    await reload();
    fill(said, typeof outcome === "string" ? notice("good", outcome) : outcome);
    element.hidden = false;
    said.scrollIntoView({ block: "nearest" });
  }

  reload();
  return { element, reload, act };
}

/** @param {Element} control */
const identity = (control) =>
  control.getAttribute("href") ?? control.getAttribute("aria-label") ?? control.textContent;
