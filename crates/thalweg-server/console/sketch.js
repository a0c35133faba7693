// @ts-check
// What a change would do to a series, drawn over what is stored.

import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { count } from "./format.js";
import { field, select } from "./forms.js";
import { NOTHING, key, plot } from "./plot.js";
import { latestOnly } from "./tasks.js";
import { around, bounds, millis, widened } from "./time-axis.js";
import { muted } from "./widgets.js";

const HEIGHT = 220;

/** @param {Api.SeriesReport[]} series Each has differences. @param {AbortSignal} signal */
export function sketch(series, signal) {
  if (series.length === 0) return null;
  const names = select("drawn", Object.fromEntries(series.map(({ name }, index) => [index, name])));
  const surface = h("div", { class: "plot", role: "img", "aria-label": "The change, drawn" });
  const caveat = muted();
  const element = h(
    "div",
    { class: "sketch" },
    series.length > 1 && field("Draw", names),
    surface,
    h(
      "div",
      { class: "legend" },
      key("current", "Stored"),
      key("proposed", "Would be"),
      key("changed", "Replaced"),
      key("withdrawn", "Withdrawn"),
      caveat,
    ),
  );
  const drawing = plot(surface, signal, { height: HEIGHT });
  const nextSeries = latestOnly(signal);

  async function draw() {
    const wanted = nextSeries();
    const { name, differences = [], touched, ...counts } = series[Number(names.value)];
    if (!touched) return;
    const view = widened(
      around([millis(touched.from), millis(touched.to)].filter(Number.isFinite)),
    );
    element.setAttribute("aria-busy", "true");
    /** @type {Api.Chart | undefined} */
    const stored = await get("chart", { series: name, ...bounds(view) }, wanted).catch(() => {});
    if (wanted.aborted) return;
    element.removeAttribute("aria-busy");
    const marks = differences.flatMap(({ old, new: sent }) =>
      old ? [{ time: old.time, old: old.value, new: sent?.value }] : [],
    );
    const points = differences.flatMap((one) => one.new ?? []);
    drawing.draw(view, { ...(stored ?? NOTHING), marks }, [{ tone: "proposed", points }]);
    const all = counts.new + counts.changed + counts.withdrawn;
    fill(
      caveat,
      !stored && "The stored readings could not be loaded. ",
      differences.length < all &&
        `${count(differences.length)} of ${count(all)} differences are drawn.`,
    );
  }

  names.addEventListener("change", draw);
  draw();
  return element;
}
