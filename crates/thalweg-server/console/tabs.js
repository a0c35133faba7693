// @ts-check
// One of several views of a page, whose choice is kept in the address.

import { remember } from "./address.js";
import { fill, h } from "./dom.js";

/**
 * @param {URLSearchParams} query
 * @param {Record<string, (() => Content) | false>} views By name. Each is made anew when it is shown.
 */
export function tabs(query, views) {
  const names = Object.keys(views).filter((name) => views[name]);
  const body = h("div");
  const buttons = names.map((name) =>
    h("button", { type: "button", click: () => open(name) }, name),
  );
  let current = names.find((name) => name === query.get("tab")) ?? names[0];

  function show() {
    for (const one of buttons)
      one.setAttribute("aria-pressed", String(one.textContent === current));
    const view = views[current];
    fill(body, view && view());
  }

  /** @param {string} name */
  function open(name) {
    current = name;
    remember({ tab: name === names[0] ? undefined : name });
    show();
  }

  return {
    element: h(
      "section",
      { class: "tabbed" },
      h("div", { class: "tabs", role: "group" }, buttons),
      body,
    ),
    open,
    /**
     * Makes the view again, if it is one of these.
     * @param {string[]} stale
     */
    refresh(...stale) {
      if (!body.hasChildNodes() || stale.includes(current)) show();
    },
  };
}
