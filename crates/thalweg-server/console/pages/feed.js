// @ts-check
// One feed: its depth and its dead letters.

import { address } from "../address.js";
import { get, post } from "../api.js";
import { fill, h } from "../dom.js";
import { counted, moment } from "../format.js";
import { panel } from "../panel.js";
import { table } from "../table.js";
import { button, confirmed, empty, heading, muted, toolbar } from "../widgets.js";
import { DEPTH } from "./feeds.js";

const LETTERS_A_PAGE = 50;

/** @param {Visit} visit */
export function feedPage({ query, signal }) {
  const feed = query.get("name") ?? "";
  const letters = deadLetters(feed, signal, () => depth.reload());
  /** @type {number | undefined} */
  let dead;
  /** @type {ReturnType<typeof panel>} */
  const depth = panel(signal, {
    isLive: true,
    /** @returns {Promise<Api.Depth>} */
    async load(signal) {
      const depth = await get("feeds/depth", { feed }, signal);
      // Dead letters can be large, so they are loaded again only when their count moves.
      if (dead !== undefined && dead !== depth.dead) letters.reload();
      dead = depth.dead;
      return depth;
    },
    show: (depth) =>
      h(
        "dl",
        { class: "figures" },
        DEPTH.map(([title, cell]) => h("div", {}, h("dt", {}, title), h("dd", {}, cell(depth)))),
      ),
  });
  return [
    heading(feed, null, h("a", { href: address("feeds") }, "Feeds")),
    depth.element,
    letters.element,
  ];
}

/** @param {string} feed @param {AbortSignal} signal @param {() => Promise<unknown>} onChange */
function deadLetters(feed, signal, onChange) {
  /**
   * The number after which each page that was turned to begins.
   * @type {number[]}
   */
  const turned = [];

  /** @param {"redrive" | "purge"} verb @param {number} [number] Without it, all. */
  const change = (verb, number) =>
    letters.act(async () => {
      const { count } = await post(
        `feeds/${verb}`,
        { feed },
        number === undefined ? { all: true } : { numbers: [number] },
      );
      await onChange();
      return `${counted(count, "dead letter")} ${verb === "redrive" ? "made ready again" : "deleted"}.`;
    });

  /** @param {number} [number] */
  async function purge(number) {
    const which = number === undefined ? `every dead letter of ${feed}` : `dead letter ${number}`;
    if (await confirmed(`Delete ${which}?`, "Delete")) await change("purge", number);
  }

  /**
   * @param {AbortSignal} signal
   * @returns {Promise<{ page: Api.DeadLetter[], hasMore: boolean }>}
   */
  async function load(signal) {
    /** @type {Api.DeadLetter[]} */
    const page = await get(
      "feeds/dead",
      { feed, after: turned.at(-1), limit: LETTERS_A_PAGE },
      signal,
    );
    if (page.length === 0)
      return turned.pop() === undefined ? { page, hasMore: false } : load(signal);
    // Large bodies cut a page short, so its length does not tell whether it is the last.
    const next = await get("feeds/dead", { feed, after: page.at(-1)?.number, limit: 1 }, signal);
    return { page, hasMore: next.length > 0 };
  }

  /** @param {{ page: Api.DeadLetter[], hasMore: boolean }} found @returns {Content} */
  function show({ page, hasMore }) {
    if (page.length === 0)
      return empty(
        "No dead letters",
        "A unit that fails its last attempt waits here to be redriven.",
      );
    return [
      toolbar(
        button("Redrive all", () => change("redrive"), { kind: "primary" }),
        button("Purge all", () => purge(), { kind: "danger" }),
      ),
      table("Dead letters", page, [
        ["Number", ({ number }) => String(number), "short"],
        ["Unit", ({ unit }) => unitView(unit)],
        ["Reason", ({ reason }) => h("pre", {}, reason)],
        ["Attempts", ({ attempts }) => String(attempts), "number"],
        ["Buried (UTC)", ({ buried_at }) => moment(buried_at), "short"],
        [
          "Actions",
          ({ number }) => [
            button("Redrive", () => change("redrive", number), { label: `Redrive ${number}` }),
            button("Purge", () => purge(number), { kind: "danger", label: `Purge ${number}` }),
          ],
          "actions",
        ],
      ]),
      toolbar(
        turned.length > 0 && button("Earlier", () => (turned.pop(), letters.reload())),
        hasMore &&
          button("Later", () => (turned.push(page[page.length - 1].number), letters.reload())),
      ),
    ];
  }

  const letters = panel(signal, { title: "Dead letters", load, show });
  return letters;
}

/**
 * A body can be large, so it is laid out only when opened.
 * @param {Api.Unit} unit
 */
function unitView({ id, body, body_base64 }) {
  const text = h("pre");
  return h(
    "details",
    { toggle: () => fill(text, body || body_base64 || muted("The body is empty.")) },
    h("summary", {}, id || muted("no id")),
    body_base64 && muted("Not text, so in Base64:"),
    text,
  );
}
