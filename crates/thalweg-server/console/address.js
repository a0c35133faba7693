// @ts-check
// Where in the console we are: `#/page?name=value`. Names go in the query, which can hold anything.

/** @typedef {Record<string, string | number | boolean | undefined>} Query */

/**
 * The query with its `?`, without what is undefined.
 * @param {Query | URLSearchParams} query
 */
export function search(query) {
  const entries = query instanceof URLSearchParams ? [...query] : Object.entries(query);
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
 * Notes a page's state in its address, without a new visit.
 * @param {Query} query
 */
export function remember(query) {
  history.replaceState(null, "", address(here().page, query));
}
