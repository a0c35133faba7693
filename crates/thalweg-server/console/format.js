// @ts-check
// Numbers and times as text.

import { clockAt, offsetAt, zone } from "./zone.js";

const GROUPED = new Intl.NumberFormat("en");

/** @param {number} number */
export const count = (number) => GROUPED.format(number);

/** @param {number} number @param {string} one @param {string} many */
export const counted = (number, one, many = `${one}s`) =>
  `${count(number)} ${number === 1 ? one : many}`;

/** @param {number} size */
export function bytes(size) {
  if (size < 1024) return `${size} B`;
  return size < 1024 ** 2
    ? `${(size / 1024).toFixed(1)} KiB`
    : `${(size / 1024 ** 2).toFixed(1)} MiB`;
}

/**
 * An instant with all its digits, in the page's zone. Outside UTC it ends in its offset, which tells
 * apart the two of an hour that comes twice.
 * @param {string | number} time RFC 3339 in UTC, or milliseconds since 1970.
 */
export function instant(time) {
  const text = typeof time === "string" ? time : new Date(time).toISOString();
  // The fraction is carried as text, since a `Date` would lose the microseconds.
  const [, seconds, fraction] = /^(.*?)(\.\d+)?Z$/.exec(text) ?? [];
  const whole = Date.parse(`${seconds}Z`);
  const clock = new Date(clockAt(whole)).toISOString().slice(0, -".000Z".length);
  return clock.replace("T", " ") + (Number(fraction) ? fraction : "") + offsetAt(whole);
}

/**
 * When something happened, to the second.
 * @param {string | number} time
 */
export const moment = (time) => instant(time).replace(/\.\d+/, "");

/**
 * The same, where no heading names the zone.
 * @param {string} time
 */
export const loneMoment = (time) => moment(time) + (zone() === "UTC" ? " UTC" : "");

/**
 * A heading over times.
 * @param {string} title
 */
export const zoned = (title) => `${title} (${zone()})`;

/**
 * How long ago something happened, roughly.
 * @param {string} text RFC 3339.
 */
export function ago(text) {
  const minutes = Math.floor((Date.now() - Date.parse(text)) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 120) return `${counted(minutes, "minute")} ago`;
  const hours = Math.floor(minutes / 60);
  return hours < 48 ? `${hours} hours ago` : `${counted(Math.floor(hours / 24), "day")} ago`;
}

/** @param {Api.Span} span */
export function period(span) {
  const from = span.from.startsWith("0001-01-01T00:00:00Z") ? "" : instant(span.from);
  // The end of time is the year 10000, which is written with a sign.
  const to = span.to.startsWith("+") ? "" : instant(span.to);
  if (!to) return from ? `from ${from}` : "all time";
  return `${from} up to ${to}`.trim();
}

/** @param {{ value: number, qualifier?: string } | undefined} reading */
export function reading(reading) {
  if (!reading) return "";
  return reading.qualifier ? `${reading.value} (${reading.qualifier})` : String(reading.value);
}

/**
 * What a reading was, and what it became, which is nothing if it was withdrawn.
 * @param {Api.Mark} mark
 */
export const sides = (mark) => [
  reading({ value: mark.old, qualifier: mark.old_qualifier }),
  mark.new === undefined ? "" : reading({ value: mark.new, qualifier: mark.new_qualifier }),
];

/** @param {Api.Reading} reading */
export const timeOf = ({ time, replicate }) =>
  instant(time) + (replicate ? `, replicate ${replicate}` : "");

/**
 * How the command spells an option of the API.
 * @param {string} name
 */
export const flagOf = (name) => `--${name.replaceAll("_", "-")}`;
