// @ts-check
// What the caller's token allows, so that nothing else is offered. The server is the judge.

/** @param {string} text */
const escaped = (text) => text.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&");

/** @param {string} pattern @param {string} name */
function matches(pattern, name) {
  const pieces = pattern.split("[*]").map((piece) => piece.split("*").map(escaped).join(".*"));
  return RegExp(`^${pieces.join("\\*")}$`, "s").test(name);
}

/**
 * A name as part of a pattern, in which its stars would otherwise match anything.
 * @param {string} name
 */
export const literal = (name) => name.replaceAll("*", "[*]");

/**
 * The patterns on which the caller may do this.
 * @param {Api.Me} me
 * @param {string} action
 */
export const granted = ({ grants }, action) =>
  grants.flatMap((grant) => RegExp(`^(?:${action}|admin):(.*)$`, "s").exec(grant)?.slice(1) ?? []);

/**
 * Whether the caller may do this to any of these names, or with none, to anything at all.
 * @param {Api.Me} me
 * @param {string} action
 * @param {string[]} names
 */
export const may = (me, action, ...names) =>
  granted(me, action).some(
    (pattern) => names.length === 0 || names.some((name) => matches(pattern, name)),
  );

/** @param {string} series */
export const sourceOf = (series) => series.split("/")[0];

/** @param {Api.Me} me @param {string} series */
export const mayCorrect = (me, series) => may(me, "correct", series, sourceOf(series));

/** @param {Api.Me} me */
export const isAdmin = (me) => granted(me, "admin").includes("*");
