// @ts-check
// The zone in which a page shows times. It is UTC, unless another was chosen for the page's source.

const DAY = 86_400_000;

/** @param {string} source */
const storageKey = (source) => `thalweg zone ${location.pathname} ${source}`;

/**
 * What tells a zone's offsets, unless this browser does not know the zone.
 * @param {string} timeZone
 */
function rulesOf(timeZone) {
  try {
    return new Intl.DateTimeFormat("en", { timeZone, timeZoneName: "longOffset" });
  } catch {
    return undefined;
  }
}

let name = "UTC";
/** @type {Intl.DateTimeFormat | undefined} */
let rules;

export const zone = () => name;

/** @param {string} zone */
export const isKnownZone = (zone) => !!rulesOf(zone);

/**
 * Called before a page is made.
 * @param {string | undefined} source
 */
export function useZoneOf(source) {
  const chosen = source === undefined ? null : localStorage.getItem(storageKey(source));
  rules = chosen && chosen !== "UTC" ? rulesOf(chosen) : undefined;
  name = chosen && rules ? chosen : "UTC";
}

/** @param {string} source @param {string} zone */
export function chooseZone(source, zone) {
  localStorage.setItem(storageKey(source), zone);
  dispatchEvent(new Event("zonechange"));
}

/**
 * The zone's offset at an instant, such as `+02:00`. For UTC itself it is empty.
 * @param {number} time In milliseconds since 1970, as are the others here.
 */
export const offsetAt = (time) => (rules ? rules.format(time).split("GMT")[1] || "+00:00" : "");

/** @param {string} offset */
export function offsetMillis(offset) {
  const [hours = 0, minutes = 0, seconds = 0] = offset.slice(1).split(":").map(Number);
  return (offset.startsWith("+") ? 1000 : -1000) * (hours * 3600 + minutes * 60 + seconds);
}

/**
 * What the zone's clocks show at an instant, as if that were in UTC.
 * @param {number} time
 */
export const clockAt = (time) => time + offsetMillis(offsetAt(time));

/**
 * When the zone's clocks show this. That is never as they go forward, and twice as they go back.
 * @param {number} clock
 */
export function instantsAt(clock) {
  const offsets = new Set([clock - DAY, clock + DAY].map(offsetAt));
  return [...offsets]
    .map((offset) => clock - offsetMillis(offset))
    .filter((time) => clockAt(time) === clock);
}
