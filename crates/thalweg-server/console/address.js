// @ts-check
// Where in the console we are: `#/page?name=value`. Names go in the query, which can hold anything.

/** @typedef {string | number | boolean | undefined} Value */
/** @typedef {Record<string, Value> | (readonly [string, Value])[]} Query Pairs can repeat a name. */

/**
 * The query with its `?`, without what is undefined.
 * @param {Query} query
 */
export function search(query) {
  const entries = Array.isArray(query) ? query : Object.entries(query);
  const pairs = entries.flatMap(([name, value]) =>
    value === undefined ? [] : [[name, String(value)]],
  );
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

/** @param {string} page @param {Query} query */
export function address(page, query = {}) {
  return `#/${page}${search(query)}`;
}

export function here() {
  const [, page, query] = /^#?\/?([^?]*)(.*)$/s.exec(location.hash) ?? [];
  return { page: page || "sources", query: new URLSearchParams(query) };
}

/**
 * Notes a part of a page's state in its address, without a new visit.
 * @param {Record<string, Value>} state
 */
export function remember(state) {
  const { page, query } = here();
  const rest = [...query].filter(([name]) => !Object.hasOwn(state, name));
  history.replaceState(null, "", address(page, [...rest, ...Object.entries(state)]));
}
