// @ts-check
// Drawing a series and its marks, and saying what is under the pointer.

import { fill, h } from "./dom.js";
import { instant, reading, sides } from "./format.js";
import { labels, millis, ticks } from "./time-axis.js";
import uPlot from "./vendor/uPlot.js";

/** @typedef {import("./time-axis.js").View} View */
/**
 * Other readings, drawn in the colour that the style sheet has under `tone`. With no `gaps` they are dots.
 * @typedef {{ tone: string, points: Api.Point[], gaps?: Api.Span[] }} Layer
 */

/** @type {Api.Chart} */
export const NOTHING = { readings: 0, revisions: 0, points: [], marks: [], gaps: [] };

const FONT = "12px system-ui, sans-serif";
/** How near to a mark the pointer must be, in pixels. */
const REACH = 12;

/** @param {string} name */
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

/** @param {string} tone @param {string} text */
export const key = (tone, text) => h("span", { class: `key ${tone}` }, text);

/** @param {Api.Mark} mark */
function describe(mark) {
  const [was, became] = sides(mark);
  const who = mark.pass ? `Pass ${mark.pass}` : "This";
  return `Was ${was}. ${who} ${became ? `changed it to ${became}` : "withdrew it"}.`;
}

/**
 * Each point with its place along the axis, and whether a line comes to it from the one before.
 * @param {Omit<Layer, "tone">} layer
 */
export function placed({ points, gaps }) {
  const ends = gaps?.map(({ to }) => millis(to)) ?? [];
  let passed = 0;
  return points.map((point, index) => {
    const [x, before] = [millis(point.time), passed];
    while (ends[passed] <= x) passed += 1;
    return { ...point, x, isJoined: !!gaps && index > 0 && passed === before };
  });
}

/**
 * What to divide values by before they are drawn, since uPlot cannot place the very large or small.
 * @param {number[]} values
 */
function unitFor(values) {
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
 * @param {{ height: number, onZoom?: (view: View) => void, onChoose?: (chosen: Chosen) => void }} options
 *   Dragging zooms. A click, or a drag with Shift, chooses readings.
 */
export function plot(host, signal, { height, onZoom, onChoose }) {
  /** @type {ReturnType<typeof placed>} */
  let points = [];
  /**
   * The series itself is the last, and so on top.
   * @type {{ tone: string, points: typeof points }[]}
   */
  let lines = [];
  /** @type {(Api.Mark & { x: number })[]} */
  let marks = [];
  let view = { from: 0, to: 1 };
  let unit = 1;
  /** @param {{ x: number }} item */
  const isInView = ({ x }) => x >= view.from && x <= view.to;
  /** @param {(item: { x: number }) => boolean} isWanted */
  const valuesOf = (isWanted) => [
    ...lines.flatMap((line) => line.points.filter(isWanted).map(({ value }) => value)),
    ...marks.filter(isWanted).flatMap((mark) => [mark.old, mark.new ?? mark.old]),
  ];
  let isShifted = false;
  let hasDragged = false;
  const tip = h("div", { class: "tip", hidden: true });

  /**
   * Earlier values must fit too.
   * @returns {[number, number]}
   */
  function valueRange() {
    const values = valuesOf(isInView).map((value) => value / unit);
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
  function drawLines({ ctx, bbox, valToPos }) {
    ctx.save();
    ctx.beginPath();
    ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
    ctx.clip();
    ctx.lineWidth = 1.5 * devicePixelRatio;
    ctx.lineJoin = "round";
    for (const { tone, points } of lines) {
      const hasRoom = points.filter(isInView).length < host.clientWidth / 10;
      const radius = (hasRoom ? 2.5 : 1.5) * devicePixelRatio;
      const [line, dots] = [new Path2D(), new Path2D()];
      for (const [index, point] of points.entries()) {
        const [x, y] = [valToPos(point.x, "x", true), valToPos(point.value / unit, "y", true)];
        if (point.isJoined) line.lineTo(x, y);
        else line.moveTo(x, y);
        // A reading between two gaps has no line to show it.
        if (!hasRoom && (point.isJoined || points[index + 1]?.isJoined)) continue;
        dots.moveTo(x + radius, y);
        dots.arc(x, y, radius, 0, 2 * Math.PI);
      }
      ctx.strokeStyle = ctx.fillStyle = colour(tone);
      ctx.stroke(line);
      ctx.fill(dots);
    }
    ctx.restore();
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
    const nearest = points[idx ?? -1];
    tip.hidden = left < 0 || !(mark || nearest);
    if (tip.hidden) return;
    fill(
      tip,
      h("strong", {}, mark ? describe(mark) : reading(nearest)),
      instant((mark ?? nearest).time),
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
    hasDragged = width > 3;
    if (!hasDragged) return;
    const [from, to] = [left, left + width].map((place) => chart.posToVal(place, "x"));
    if (!isShifted || !onChoose) return onZoom?.({ from, to });
    const step = to - from > 60_000 ? 1000 : 1;
    const [first, last] = [from, to].map((time) => instant(Math.round(time / step) * step));
    onChoose({ first, last });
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
      height,
      padding: [12, 32, 0, 0],
      legend: { show: false },
      cursor: {
        y: false,
        drag: { x: !!onZoom, y: false, setScale: false },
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
      // uPlot finds the reading under the pointer. It draws no line, since all of its lines share their times.
      series: [{}, { stroke: () => colour("accent"), paths: () => null, points: { show: false } }],
      hooks: { draw: [drawLines, drawMarks], setCursor: [point], setSelect: [select] },
    },
    [[], []],
    host,
  );
  chart.over.append(tip);
  chart.over.addEventListener("mousedown", (event) => {
    [isShifted, hasDragged] = [event.shiftKey, false];
  });
  chart.over.addEventListener("click", (event) => {
    const nearest = points[chart.cursor.idx ?? -1];
    if (!nearest || hasDragged || event.detail > 1) return;
    const [x, y] = [chart.valToPos(nearest.x, "x"), chart.valToPos(nearest.value / unit, "y")];
    if (Math.hypot(x - event.offsetX, y - event.offsetY) < 2 * REACH)
      onChoose?.({ first: instant(nearest.time) });
  });

  const resizing = new ResizeObserver(() => chart.setSize({ width: host.clientWidth, height }));
  resizing.observe(host);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => chart.redraw(), {
    signal,
  });
  signal.addEventListener("abort", () => {
    resizing.disconnect();
    chart.destroy();
  });

  return {
    /**
     * @param {View} newView
     * @param {Api.Chart} [data] By default, what was drawn last.
     * @param {Layer[]} layers
     */
    draw(newView, data, layers = []) {
      view = newView;
      if (data) {
        points = placed(data);
        lines = [
          ...layers.map((one) => ({ ...one, points: placed(one) })),
          { tone: "accent", points },
        ];
        marks = data.marks.map((one) => ({ ...one, x: millis(one.time) }));
        unit = unitFor(valuesOf(() => true));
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
