// @ts-check
// Time along a chart, in milliseconds since 1970. uPlot's own time axis works in the browser's
// zone, and takes the years below 100 for the twentieth century.

import { clockAt, instantsAt } from "./zone.js";

/** @typedef {{ from: number, to: number }} View */

const [SECOND, MINUTE, HOUR, DAY] = [1000, 60_000, 3_600_000, 86_400_000];
const MONTH = 30 * DAY;
const STEPS = [
  ...[1, 2, 5, 10, 20, 50, 100, 200, 500],
  ...[SECOND, MINUTE].flatMap((unit) => [1, 2, 5, 10, 15, 30].map((n) => n * unit)),
  ...[1, 2, 3, 6, 12].map((n) => n * HOUR),
  ...[1, 2, 4, 7, 14].map((n) => n * DAY),
];
const MONTH_STEPS = [
  1,
  2,
  3,
  6,
  ...[1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000].map((years) => years * 12),
];
const ALL_TIME = {
  from: Date.parse("0001-01-01T00:00:00Z"),
  to: Date.parse("+010000-01-01T00:00:00Z"),
};
const SHORTEST_VIEW = 4;

/**
 * With the microseconds as a fraction.
 * @param {string} text RFC 3339, in UTC.
 */
export const millis = (text) =>
  Date.parse(text) + Number(`0.${/\.\d{3}(\d+)/.exec(text)?.[1] ?? 0}`);

/**
 * A view as the API takes it.
 * @param {View} view
 */
export function bounds({ from, to }) {
  return {
    from: new Date(from).toISOString(),
    to: to < ALL_TIME.to ? new Date(to).toISOString() : undefined,
  };
}

/**
 * The view that holds these times, with a margin.
 * @param {number[]} times
 */
export function around(times) {
  const [first, last] = [Math.min(...times), Math.max(...times)];
  const margin = first === last ? HOUR : Math.max((last - first) / 100, 1);
  return within({ from: first - margin, to: last + margin }, ALL_TIME);
}

/**
 * A view with as much again on each side, and at least some hours.
 * @param {View} view
 */
export function widened({ from, to }) {
  const margin = Math.max(to - from, 6 * HOUR);
  return within({ from: from - margin, to: to + margin }, ALL_TIME);
}

/**
 * The nearest view that lies in `limits`, in whole milliseconds.
 * @param {View} view
 * @param {View} limits
 * @returns {View}
 */
export function within(view, limits) {
  const length = Math.min(
    Math.max(Math.round(view.to - view.from), SHORTEST_VIEW),
    limits.to - limits.from,
  );
  const from = Math.min(
    Math.max(Math.round((view.from + view.to - length) / 2), limits.from),
    limits.to - length,
  );
  return { from, to: from + length };
}

/**
 * About `most` instants in a view at which the zone's clocks show a round time.
 * @param {View} view
 * @param {number} most
 */
export function ticks({ from, to }, most) {
  const least = (to - from) / Math.max(most, 2);
  // Zones differ by quarters of an hour, so these are round in all.
  if (least <= 15 * MINUTE) return roundTimes({ from, to }, least);
  return roundTimes({ from: from - DAY, to: to + DAY }, least)
    .flatMap(instantsAt)
    .filter((time) => time >= from && time <= to)
    .sort((a, b) => a - b);
}

/** @param {View} view @param {number} least How far apart they must be. */
function roundTimes({ from, to }, least) {
  const step = STEPS.find((one) => one >= least);
  const found = [];
  if (step) {
    for (let time = Math.ceil(from / step) * step; time <= to; time += step) found.push(time);
    return found;
  }
  const months = MONTH_STEPS.find((one) => one * MONTH >= least) ?? 60_000;
  const first = Math.floor((new Date(from).getUTCFullYear() * 12) / months) * months;
  for (let month = first; ; month += months) {
    const time = new Date(0).setUTCFullYear(0, month, 1);
    if (time > to) return found;
    if (time >= from && time < ALL_TIME.to) found.push(time);
  }
}

/**
 * Labels that are as short as tells the ticks apart.
 * @param {number[]} times
 */
export function labels(times) {
  const texts = times.map((time) =>
    new Date(Math.min(clockAt(time), ALL_TIME.to - 1)).toISOString(),
  );
  /** @param {string} ending */
  const allEndIn = (ending) => texts.every((text) => text.endsWith(ending));
  if (allEndIn("T00:00:00.000Z")) {
    const length = allEndIn("-01-01T00:00:00.000Z") ? 4 : allEndIn("-01T00:00:00.000Z") ? 7 : 10;
    return texts.map((text) => text.slice(0, length));
  }
  const end = allEndIn(":00.000Z") ? 16 : allEndIn(".000Z") ? 19 : 23;
  return texts.map((text, index) => {
    const day = text.slice(0, 10);
    return text.slice(11, end) + (texts[index - 1]?.startsWith(day) ? "" : `\n${day}`);
  });
}
