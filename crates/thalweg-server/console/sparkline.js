// @ts-check
// A small chart of the latest readings of a source. It is loaded once it is in sight.

import { address } from "./address.js";
import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { literal } from "./grants.js";
import { placed } from "./plot.js";
import { millis } from "./time-axis.js";

const [WIDTH, HEIGHT] = [120, 22];
/** About how many readings it covers, however long the series is. */
const READINGS = 500;

/** @typedef {{ series: string, points: Api.Point[], gaps: Api.Span[] }} Latest */

/**
 * Gives the function that makes one. What it has loaded is kept until its source has another pass.
 * @param {AbortSignal} signal
 */
export function sparklines(signal) {
  /** @type {Map<string, { pass: number, loading: Promise<Latest | undefined> }>} */
  const known = new Map();
  /** @type {WeakMap<Element, () => unknown>} */
  const waiting = new WeakMap();
  const sight = new IntersectionObserver((entries) => {
    for (const { target } of entries.filter(({ isIntersecting }) => isIntersecting)) {
      sight.unobserve(target);
      waiting.get(target)?.();
    }
  });
  signal.addEventListener("abort", () => sight.disconnect());

  return (/** @type {string} */ source, /** @type {number} */ pass) => {
    const element = h("span", { class: "sparkline" });
    async function show() {
      if (known.get(source)?.pass !== pass)
        // The list that it stands in tells of a server that is lost.
        known.set(source, { pass, loading: load(source, signal).catch(() => undefined) });
      const latest = await known.get(source)?.loading;
      fill(element, latest && drawing(latest));
    }
    if (known.get(source)?.pass === pass) show();
    else sight.observe(element);
    waiting.set(element, show);
    return element;
  };
}

/** @param {string} source @param {AbortSignal} signal @returns {Promise<Latest | undefined>} */
async function load(source, signal) {
  /** @type {Api.Series[]} */
  const all = await get("series", { pattern: `${literal(source)}/*` }, signal);
  const end = (/** @type {Api.Series} */ one) => millis(one.last ?? "");
  const newest = all.filter((one) => one.readings > 1).sort((a, b) => end(b) - end(a));
  const { name: series, first, last, readings } = newest[0] ?? {};
  if (!series || !first || !last || !readings) return undefined;
  const length = (millis(last) - millis(first)) * Math.min(READINGS / readings, 1);
  const from = new Date(millis(last) - length).toISOString();
  const { points, gaps } = await get("chart", { series, from, width: WIDTH / 2 }, signal);
  return { series, points, gaps };
}

/** @param {Latest} latest */
function drawing({ series, points, gaps }) {
  /** @param {number[]} numbers */
  function shares(numbers) {
    // Halved, since the difference of two numbers may be too large for one.
    const [least, most] = [Math.min(...numbers) / 2, Math.max(...numbers) / 2];
    return numbers.map((one) => (least === most ? 0.5 : (one / 2 - least) / (most - least)));
  }
  const xs = shares(points.map(({ time }) => millis(time)));
  const ys = shares(points.map(({ value }) => value));
  const [svg, line] = ["svg", "path"].map((tag) =>
    document.createElementNS("http://www.w3.org/2000/svg", tag),
  );
  svg.setAttribute("viewBox", `0 0 ${WIDTH} ${HEIGHT}`);
  // With round ends, a line of no length shows a reading between two gaps.
  const steps = placed({ points, gaps }).map(
    ({ isJoined }, at) => `${isJoined ? "L" : "M"}${xs[at] * WIDTH},${(1 - ys[at]) * HEIGHT}h0`,
  );
  line.setAttribute("d", steps.join(""));
  svg.append(line);
  const href = address("series", { name: series });
  return h("a", { href, title: series, "aria-label": `Chart of ${series}` }, svg);
}
