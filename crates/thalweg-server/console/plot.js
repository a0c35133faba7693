// @ts-check
// Drawing a series and its marks, and saying what is under the pointer.

import { fill, h } from "./dom.js";
import { instant } from "./format.js";
import { labels, millis, ticks } from "./time-axis.js";
import uPlot from "./vendor/uPlot.js";

/** @typedef {import("./time-axis.js").View} View */

const HEIGHT = 360;
const FONT = "12px system-ui, sans-serif";
/** How near to a mark the pointer must be, in pixels. */
const REACH = 12;

/** @param {string} name */
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

/** @param {Api.Mark} mark */
const describe = (mark) =>
  `Was ${mark.old}. Pass ${mark.pass} ${mark.new === undefined ? "withdrew it" : `changed it to ${mark.new}`}.`;

/**
 * What to divide values by before they are drawn, since uPlot cannot place the very large or small.
 * @param {Api.Chart} data
 */
function unitFor({ points, marks }) {
  const values = [
    ...points.map(({ value }) => value),
    ...marks.flatMap((mark) => [mark.old, mark.new ?? 0]),
  ];
  const power = Math.floor(Math.log10(Math.max(0, ...values.map(Math.abs)) || 1));
  return power < -4 || power > 9 ? Number(`1e${Math.max(power, -323)}`) : 1;
}

/** @param {number} value @param {number} unit */
function valueLabel(value, unit) {
  const digits = String(Number(value.toPrecision(14)));
  return unit === 1 || value === 0 ? digits : `${digits}e${Math.round(Math.log10(unit))}`;
}

/**
 * @param {HTMLElement} host
 * @param {AbortSignal} signal
 * @param {(view: View) => void} onSelect Called when a span is dragged out.
 */
export function plot(host, signal, onSelect) {
  /** @type {(Api.Point & { x: number })[]} */
  let points = [];
  /** @type {(Api.Mark & { x: number })[]} */
  let marks = [];
  let view = { from: 0, to: 1 };
  let unit = 1;
  /** @param {{ x: number }} item */
  const isInView = ({ x }) => x >= view.from && x <= view.to;
  /** Whether each reading has room for a dot. */
  const isSparse = () => points.filter(isInView).length < host.clientWidth / 10;
  const tip = h("div", { class: "tip", hidden: true });

  /**
   * Earlier values must fit too.
   * @returns {[number, number]}
   */
  function valueRange() {
    const values = [
      ...points.filter(isInView).map(({ value }) => value),
      ...marks.filter(isInView).flatMap((mark) => [mark.old, mark.new ?? mark.old]),
    ].map((value) => value / unit);
    if (values.length === 0) return [0, 1];
    const [least, most] = [Math.min(...values), Math.max(...values)];
    // The floor keeps the ticks far enough apart for a float to count from one to the next.
    const margin =
      least === most
        ? Math.abs(most) / 10 || 1
        : Math.max((most - least) * 0.07, Math.abs(most) * 1e-11);
    return [least - margin, most + margin];
  }

  /** @param {uPlot} chart */
  function drawMarks(chart) {
    const { ctx } = chart;
    const shown = marks.filter(isInView);
    const radius = (shown.length > 200 ? 2.5 : 4) * devicePixelRatio;
    const [changed, withdrawn] = [new Path2D(), new Path2D()];
    for (const mark of shown) {
      const [x, y] = [
        chart.valToPos(mark.x, "x", true),
        chart.valToPos(mark.old / unit, "y", true),
      ];
      if (mark.new === undefined) {
        for (const slant of [radius, -radius]) {
          withdrawn.moveTo(x - radius, y - slant);
          withdrawn.lineTo(x + radius, y + slant);
        }
        continue;
      }
      const now = chart.valToPos(mark.new / unit, "y", true);
      changed.moveTo(x + radius, y);
      changed.arc(x, y, radius, 0, 2 * Math.PI);
      if (Math.abs(now - y) <= radius) continue;
      changed.moveTo(x, y + Math.sign(now - y) * radius);
      changed.lineTo(x, now);
    }
    ctx.save();
    ctx.lineWidth = 1.5 * devicePixelRatio;
    ctx.strokeStyle = colour("changed");
    ctx.stroke(changed);
    ctx.strokeStyle = colour("bad");
    ctx.stroke(withdrawn);
    ctx.restore();
  }

  /** @param {uPlot} chart */
  function point(chart) {
    const { left = -1, top = -1, idx } = chart.cursor;
    /** @param {typeof marks[0]} mark */
    const distance = (mark) =>
      Math.hypot(chart.valToPos(mark.x, "x") - left, chart.valToPos(mark.old / unit, "y") - top);
    const mark = marks
      .filter((one) => distance(one) < REACH)
      .sort((a, b) => distance(a) - distance(b))[0];
    const reading = points[idx ?? -1];
    tip.hidden = left < 0 || !(mark || reading);
    if (tip.hidden) return;
    fill(
      tip,
      h("strong", {}, mark ? describe(mark) : String(reading.value)),
      instant((mark ?? reading).time),
    );
    const room = chart.over.clientWidth - tip.offsetWidth;
    const x = left + REACH < room ? left + REACH : left - REACH - tip.offsetWidth;
    tip.style.left = `${Math.max(x, 0)}px`;
    tip.style.top = `${Math.max(top - REACH - tip.offsetHeight, 0)}px`;
  }

  /** @param {uPlot} chart */
  function select(chart) {
    const { left, width } = chart.select;
    chart.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
    if (width > 3)
      onSelect({ from: chart.posToVal(left, "x"), to: chart.posToVal(left + width, "x") });
  }

  const axis = {
    font: FONT,
    stroke: () => colour("muted"),
    grid: { stroke: () => colour("line"), width: 1 },
    ticks: { show: false },
  };
  const chart = new uPlot(
    {
      width: host.clientWidth,
      height: HEIGHT,
      padding: [12, 32, 0, 0],
      legend: { show: false },
      cursor: {
        y: false,
        drag: { x: true, y: false, setScale: false },
        bind: { dblclick: () => null },
      },
      scales: { x: { time: false, range: () => [view.from, view.to] }, y: { range: valueRange } },
      axes: [
        {
          ...axis,
          size: 44,
          splits: ({ width }) => ticks(view, width / 110),
          values: (_, times) => labels(times),
        },
        {
          ...axis,
          size: (_, texts) => 22 + 7 * Math.max(2, ...(texts ?? []).map((text) => text.length)),
          values: (_, values) => values.map((value) => valueLabel(value, unit)),
        },
      ],
      series: [
        {},
        {
          stroke: () => colour("accent"),
          width: 1.5,
          points: { show: isSparse, fill: () => colour("accent"), size: 5 },
        },
      ],
      hooks: { draw: [drawMarks], setCursor: [point], setSelect: [select] },
    },
    [[], []],
    host,
  );
  chart.over.append(tip);

  const resizing = new ResizeObserver(() =>
    chart.setSize({ width: host.clientWidth, height: HEIGHT }),
  );
  resizing.observe(host);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => chart.redraw(), {
    signal,
  });
  signal.addEventListener("abort", () => {
    resizing.disconnect();
    chart.destroy();
  });

  return {
    /** @param {View} newView @param {Api.Chart} [data] By default, what was drawn last. */
    draw(newView, data) {
      view = newView;
      if (data) {
        points = data.points.map((one) => ({ ...one, x: millis(one.time) }));
        marks = data.marks.map((one) => ({ ...one, x: millis(one.time) }));
        unit = unitFor(data);
      }
      chart.setData([points.map(({ x }) => x), points.map(({ value }) => value / unit)]);
    },
    /**
     * The time under the pointer.
     * @param {MouseEvent} event
     */
    timeAt: (event) => chart.posToVal(event.clientX - chart.over.getBoundingClientRect().left, "x"),
  };
}
