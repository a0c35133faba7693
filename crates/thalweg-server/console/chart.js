// @ts-check
// Zooming and panning. The server thins each view, so the browser never holds more than a few
// thousand points, however long the series is.

import { remember } from "./address.js";
import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { counted, instant } from "./format.js";
import { literal } from "./grants.js";
import { NOTHING, key, plot } from "./plot.js";
import { latestOnly, pause } from "./tasks.js";
import { around, bounds, millis, within } from "./time-axis.js";
import { failure, link, muted, toolbar } from "./widgets.js";
import { zone } from "./zone.js";

/** @typedef {import("./time-axis.js").View} View */

/** How many periods the server thins a view to. */
export const PERIODS = 1500;
/** How long a view must stand before it is fetched, so that a held key sends one request. */
const SETTLE_MS = 120;
const [HEIGHT, HEIGHT_OF_OTHERS] = [360, 180];

/**
 * @param {URLSearchParams} query It names the series, and may hold a view and what to compare with.
 * @param {AbortSignal} signal
 * @param {Api.Chart} whole The whole series, which is not empty.
 * @param {{
 *   onView: (data: Api.Chart, view: View, isWhole: boolean) => void,
 *   onChoose?: (chosen: Chosen) => void,
 * }} listeners
 */
export function chart(query, signal, whole, { onView, onChoose }) {
  const name = query.get("name") ?? "";
  const pass = query.get("as_of");
  const layers = [
    ...(query.has("raw") ? [{ tone: "raw", text: "As sent", asked: { raw: true } }] : []),
    ...(pass ? [{ tone: "earlier", text: `After pass ${pass}`, asked: { as_of: pass } }] : []),
  ];
  const others = query.getAll("with").map((other) => alongside(other, signal, show));
  const extent = around([...whole.points, ...whole.marks].map(({ time }) => millis(time)));
  const nextView = latestOnly(signal);
  let view = extent;

  /** @param {View} wish */
  async function show(wish) {
    const wanted = nextView();
    view = within(wish, extent);
    const isWhole = view.from === extent.from && view.to === extent.to;
    // Until the detail comes, the outline stands in for it.
    const isCovered = view.from >= drawn.from && view.to <= drawn.to;
    drawing.draw(view, isCovered ? undefined : whole);
    for (const other of others) other.drawing.draw(view, isCovered ? undefined : NOTHING);
    if (!isCovered) drawn = extent;
    element.setAttribute("aria-busy", "true");
    try {
      if (!isWhole) await pause(SETTLE_MS, wanted);
      if (wanted.aborted) return;
      remember(isWhole ? { from: undefined, to: undefined } : bounds(view));
      /** @param {object} asked @returns {Promise<Api.Chart>} */
      const load = (asked) =>
        get("chart", { series: name, width: PERIODS, ...bounds(view), ...asked }, wanted);
      const data = isWhole ? whole : await load({});
      drawing.draw((drawn = view), data);
      fill(caption, describe(data, isWhole ? undefined : view));
      onView(data, view, isWhole);
      const drawLayers = async () => {
        const beside = layers.map(async ({ tone, asked }) => ({ tone, ...(await load(asked)) }));
        // Marks would cover the very lines that are to be compared.
        drawing.draw(view, { ...data, marks: [] }, await Promise.all(beside));
      };
      // Each is drawn by itself, so that a pass or a series that is not there leaves the rest standing.
      await Promise.all([
        layers.length > 0 && drawLayers(),
        ...others.map(async ({ name, drawing }) =>
          drawing.draw(view, await load({ series: name })),
        ),
      ]);
    } catch (error) {
      if (wanted.aborted) return;
      fill(caption, failure(error));
    }
    element.removeAttribute("aria-busy");
  }

  /** @param {number} factor @param {number} centre */
  const zoom = (factor, centre = (view.from + view.to) / 2) =>
    show({
      from: centre - (centre - view.from) * factor,
      to: centre + (view.to - centre) * factor,
    });
  /** @param {number} share */
  const pan = (share) =>
    show({
      from: view.from + share * (view.to - view.from),
      to: view.to + share * (view.to - view.from),
    });

  /**
   * Each with its text, its name and its keys.
   * @type {[string, string, string[], () => unknown][]}
   */
  const moves = [
    ["←", "Earlier", ["ArrowLeft"], () => pan(-0.25)],
    ["→", "Later", ["ArrowRight"], () => pan(0.25)],
    ["+", "Zoom in", ["+", "="], () => zoom(0.5)],
    ["−", "Zoom out", ["-"], () => zoom(2)],
    ["All", "Show all", ["0", "Home"], () => show(extent)],
  ];

  /** @param {KeyboardEvent} event */
  function keydown(event) {
    const move = moves.find(([, , keys]) => keys.includes(event.key));
    if (!move || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    move[3]();
  }

  /**
   * A pinch comes as this too. The wheel alone is left to scroll the page.
   * @param {WheelEvent} event
   */
  function wheel(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoom(event.deltaY > 0 ? 1.25 : 0.8, drawing.timeAt(event));
  }

  const caption = h("div", { class: "caption", role: "status" });
  const surface = h("div", {
    class: "plot",
    tabindex: 0,
    role: "application",
    "aria-label": `Chart of ${name}`,
    "aria-describedby": "chart-keys",
    wheel,
    dblclick: () => show(extent),
  });
  const element = h(
    "div",
    { class: "chart", keydown },
    toolbar(
      caption,
      h(
        "div",
        { class: "joined" },
        moves.map(([text, label, , click]) =>
          h("button", { type: "button", "aria-label": label, title: label, click }, text),
        ),
      ),
    ),
    surface,
    h(
      "div",
      { class: "legend" },
      key("current", "Current"),
      layers.map(({ tone, text }) => key(tone, text)),
      layers.length === 0 && [key("changed", "Earlier value"), key("withdrawn", "Withdrawn")],
      h(
        "span",
        { id: "chart-keys", class: "muted" },
        "Drag to zoom. Keys: + and − zoom, ← and → pan, 0 shows all.",
      ),
    ),
    others.map(({ element }) => element),
  );
  const drawing = plot(surface, signal, { height: HEIGHT, onZoom: show, onChoose });
  /** The view whose data is on the canvas. */
  let drawn = extent;
  drawing.draw(view, whole);

  const [from, to] = ["from", "to"].map((end) => Date.parse(query.get(end) ?? ""));
  show({ from: Number.isNaN(from) ? extent.from : from, to: Number.isNaN(to) ? extent.to : to });
  return {
    element,
    /**
     * Zooms in on an instant.
     * @param {number} time
     */
    closeIn(time) {
      const reach = (view.to - view.from) / 16;
      return show({ from: time - reach, to: time + reach });
    },
  };
}

/**
 * Another series, below the first. It has an axis of its own, since its unit may be another.
 * @param {string} name
 * @param {AbortSignal} signal
 * @param {(view: View) => void} onZoom
 */
function alongside(name, signal, onZoom) {
  const unit = muted();
  const surface = h("div", { class: "plot", role: "img", "aria-label": `Chart of ${name}` });
  get("series", { pattern: literal(name) }, signal).then(
    ([about]) => fill(unit, about ? about.unit && `in ${about.unit}` : "There is no such series."),
    // Loading its readings fails too, and says why.
    () => {},
  );
  return {
    name,
    element: h("div", {}, h("h3", {}, link("series", name), unit), surface),
    drawing: plot(surface, signal, { height: HEIGHT_OF_OTHERS, onZoom }),
  };
}

/** @param {Api.Chart} data @param {View} [view] */
function describe({ readings, revisions, points }, view) {
  /** @param {number} time */
  const end = (time) => instant(view && view.to - view.from > 60_000 ? time - (time % 1000) : time);
  return [
    h("strong", {}, `${counted(readings, "reading")}, ${counted(revisions, "revision")}`),
    muted(
      view ? `${end(view.from)} to ${end(view.to)}` : "The whole series",
      `, in ${zone()}`,
      points.length < readings && ", thinned to its highs and lows",
    ),
  ];
}
