// @ts-check
// A part of a page that loads by itself, so that its failure leaves the rest standing.

import { remember } from "./address.js";
import { Problem } from "./api.js";
import { fill, h } from "./dom.js";
import { latestOnly, pause } from "./tasks.js";
import { button, failure, notice, toolbar } from "./widgets.js";

const REFRESH_MS = 5000;
/** How long the pointer must rest on a list before that may change under it. */
const REST_MS = 2000;
/** How long a load may take before the panel says so. */
const PATIENCE_MS = 10_000;

/**
 * @template Data
 * @param {AbortSignal} signal
 * @param {{
 *   title?: string,
 *   tools?: Content,
 *   load: (signal: AbortSignal) => Promise<Data>,
 *   show: (data: Data) => Content,
 *   isLive?: boolean,
 *   isRare?: boolean,
 * }} options A live panel loads again every few seconds. One that shows nothing is hidden, and
 * a rare one is hidden from the start.
 */
export function panel(signal, { title, tools, load, show, isLive, isRare }) {
  const [said, body] = [
    h("div", { role: "status" }),
    h("div", {}, h("p", { class: "loading" }, "Loading…")),
  ];
  const late = h("div", { "aria-live": "polite" });
  let pointedAt = -Infinity;
  const pointermove = () => (pointedAt = performance.now());
  const element = h(
    "section",
    { tabindex: -1, "aria-label": title, hidden: isRare, pointermove },
    title && h("div", { class: "title" }, h("h2", {}, title), tools),
    late,
    said,
    body,
  );
  const nextLoad = latestOnly(signal);
  let shown = "";
  /** @type {() => Content} */
  let lastContent = () => [...body.childNodes];

  /** @param {string} state Tells whether anything has changed. @param {() => Content} content */
  function paint(state, content) {
    if (state === shown) return;
    [shown, lastContent] = [state, content];
    repaint();
  }

  /** Shows the same data again, as when a filter has changed. */
  function repaint() {
    const focused = body.contains(document.activeElement) && document.activeElement;
    const opened = new Set([...body.querySelectorAll("details[open] > summary")].map(identity));
    fill(body, lastContent());
    for (const summary of body.querySelectorAll("summary"))
      if (opened.has(identity(summary))) summary.parentElement?.setAttribute("open", "");
    element.hidden = !focused && !body.hasChildNodes() && !said.hasChildNodes();
    if (!focused) return;
    const twin = [...body.querySelectorAll("a, button, summary")].find(
      (other) => identity(other) === identity(focused),
    );
    /** @type {HTMLElement} */ (twin ?? element).focus({ preventScroll: true });
  }

  async function reload() {
    const wanted = nextLoad();
    const words = "The server is slow to answer, so this may be out of date.";
    const timer = setTimeout(
      () => wanted.aborted || fill(late, notice("warn", words)),
      PATIENCE_MS,
    );
    try {
      const data = await load(wanted).finally(() => (clearTimeout(timer), fill(late)));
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
    while ((document.hidden || performance.now() - pointedAt < REST_MS) && !wanted.aborted);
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
  return { element, reload, repaint, act };
}

/**
 * Turns the pages of a list, each of which is asked for by where the one before ended.
 * @param {() => unknown} reload
 * @param {URLSearchParams} [query] With it, the way to the page is kept in the address.
 */
export function pager(reload, query) {
  /** @type {(string | number)[]} */
  const turned = query?.get("after")?.split(" ") ?? [];
  /** @param {string | number} [next] With none, it goes back. */
  function turn(next) {
    if (next === undefined) turned.pop();
    else turned.push(next);
    if (query) remember({ after: turned.join(" ") || undefined });
  }
  return {
    after: () => turned.at(-1),
    /** Goes back a page, and returns whether there was one. */
    back: () => turned.length > 0 && (turn(), true),
    /** @param {string | number | undefined} next Where this page ends, unless it is the last. */
    buttons: (next) =>
      toolbar(
        turned.length > 0 && button("Earlier", () => (turn(), reload()), { label: "Earlier page" }),
        next !== undefined &&
          button("Later", () => (turn(next), reload()), { label: "Later page" }),
      ),
  };
}

/** @param {Element} control */
const identity = (control) =>
  control.getAttribute("href") ?? control.getAttribute("aria-label") ?? control.textContent;
