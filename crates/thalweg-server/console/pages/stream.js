// @ts-check
// The events of one stream, oldest first.

import { address } from "../address.js";
import { request } from "../api.js";
import { h } from "../dom.js";
import { instant } from "../format.js";
import { literal } from "../grants.js";
import { pager, panel } from "../panel.js";
import { table } from "../table.js";
import { empty, heading } from "../widgets.js";

const EVENTS_A_PAGE = 50;
/** A payload that is longer is shown only when opened. */
const SHORT_PAYLOAD = 120;

/** @param {Visit} visit */
export function streamPage({ query, signal }) {
  const name = query.get("name") ?? "";
  const pattern = literal(name);
  /** @type {ReturnType<typeof pager>} */
  const pages = pager(() => events.reload(), query);

  /** @param {AbortSignal} signal */
  async function load(signal) {
    /** @param {string | number | undefined} after @param {number} limit @returns {Promise<Api.Event[]>} */
    async function read(after, limit) {
      const response = await request("GET", "events", { pattern, after, limit }, { signal });
      return JSON.parse(await response.text(), keepingNumbers).events;
    }
    const page = await read(pages.after(), EVENTS_A_PAGE);
    const last = page.at(-1)?.offset;
    // Large payloads cut a page short, so its length does not tell whether it is the last.
    return { page, next: last && (await read(last, 1)).length > 0 ? last : undefined };
  }

  const events = panel(signal, {
    isLive: true,
    load,
    show: ({ page, next }) => [
      page.length === 0
        ? empty("No events", "None is kept on this stream.")
        : table("Events", page, [
            ["Offset", ({ offset }) => String(offset), "short"],
            ["When (UTC)", ({ created_at }) => instant(created_at * 1000), "short"],
            ["Key", ({ key }) => key],
            ["Payload", payloadView],
          ]),
      pages.buttons(next),
    ],
  });
  return [heading(name, null, h("a", { href: address("streams") }, "Streams")), events.element];
}

/**
 * Has a number written again as it was, where reading it would change its digits.
 * @param {string} _key
 * @param {unknown} value
 * @param {{ source?: string }} read
 */
const keepingNumbers = (_key, value, { source } = {}) =>
  typeof value === "number" && source && source !== String(value) ? JSON.rawJSON(source) : value;

/** @param {Api.Event} event */
function payloadView({ payload }) {
  const text = JSON.stringify(payload);
  if (text.length <= SHORT_PAYLOAD) return h("pre", {}, text);
  const summary = h("summary", {}, h("code", {}, `${text.slice(0, SHORT_PAYLOAD)}…`));
  return h("details", {}, summary, h("pre", {}, JSON.stringify(payload, null, 2)));
}
