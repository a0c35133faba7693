// @ts-check
// One feed: its depth, the units that wait, and its dead letters.

import { address } from "../address.js";
import { get, post } from "../api.js";
import { fill, h } from "../dom.js";
import { counted, moment } from "../format.js";
import { select } from "../forms.js";
import { isAdmin, may } from "../grants.js";
import { pager, panel } from "../panel.js";
import { routesPanel } from "../routes.js";
import { table } from "../table.js";
import { button, confirmed, empty, heading, muted, toolbar } from "../widgets.js";
import { DEPTH } from "./feeds.js";

/** No more than a table shows unasked, so that every letter of a page is in sight. */
const UNITS_A_PAGE = 50;

/** @param {Visit} visit */
export function feedPage({ query, signal, me }) {
  const feed = query.get("name") ?? "";
  const maySteer = may(me, "admin", feed);
  const managesUnits = unitManagement();
  const waiting = waitingUnits(feed, signal, managesUnits);
  const letters = deadLetters(feed, signal, maySteer, () =>
    Promise.all([depth.reload(), waiting.reload()]),
  );

  /** @param {boolean} is_paused */
  const setPaused = (is_paused) =>
    depth.act(async () => {
      await post("feeds/pause", { feed }, { is_paused });
      return is_paused ? "Paused. Units wait, and workers get none." : "Resumed.";
    });

  /** @type {number | undefined} */
  let dead;
  /** @type {ReturnType<typeof panel>} */
  const depth = panel(signal, {
    isLive: true,
    /** @returns {Promise<Api.Depth & { canPause: boolean }>} */
    async load(signal) {
      const depth = await get("feeds/depth", { feed }, signal);
      // Dead letters can be large, so they are loaded again only when their count moves.
      if (dead !== undefined && dead !== depth.dead) letters.reload();
      dead = depth.dead;
      return { ...depth, canPause: maySteer && (await managesUnits(signal)) };
    },
    show: (depth) => [
      h(
        "dl",
        { class: "figures" },
        DEPTH.filter(([, cell]) => cell(depth)).map(([title, cell]) =>
          h("div", {}, h("dt", {}, title), h("dd", {}, cell(depth))),
        ),
      ),
      toolbar(
        depth.canPause &&
          button(depth.is_paused ? "Resume" : "Pause", () => setPaused(!depth.is_paused)),
      ),
    ],
  });
  return [
    heading(feed, null, h("a", { href: address("feeds") }, "Feeds")),
    depth.element,
    isAdmin(me) && routesPanel(signal, feed).element,
    letters.element,
    waiting.element,
  ];
}

/** Makes a way to ask whether the engine can show units and pause a feed. JetStream cannot. */
function unitManagement() {
  /** @type {boolean | undefined} */
  let known;
  return async (/** @type {AbortSignal} */ signal) =>
    (known ??= Boolean((await get("feeds/guarantees", {}, signal)).manages_units));
}

/**
 * @param {string} feed
 * @param {AbortSignal} signal
 * @param {ReturnType<typeof unitManagement>} managesUnits
 */
function waitingUnits(feed, signal, managesUnits) {
  const status = select("status", {
    ready: "Ready",
    delayed: "Delayed",
    blocked: "Blocked",
    in_flight: "In flight",
  });
  status.setAttribute("aria-label", "Status");
  status.addEventListener("change", () => units.reload());
  /** @type {ReturnType<typeof panel>} */
  const units = panel(signal, {
    title: "Next units",
    tools: [status, button("Refresh", () => units.reload())],
    /** @returns {Promise<Api.UnitInfo[] | false>} */
    load: async (signal) =>
      (await managesUnits(signal)) &&
      get("feeds/units", { feed, status: status.value, limit: UNITS_A_PAGE }, signal),
    show: (found) => found && unitTable(found),
  });
  return units;
}

/** @param {Api.UnitInfo[]} units */
function unitTable(units) {
  if (units.length === 0) return empty("No units", "None has this status.");
  return table("Next units", units, [
    ["Number", ({ number }) => String(number), "short"],
    ["Unit", ({ unit }) => unitView(unit)],
    ["Key", ({ unit }) => unit.key],
    ["Attempts", ({ attempts }) => String(attempts), "number"],
  ]);
}

/**
 * @param {string} feed
 * @param {AbortSignal} signal
 * @param {boolean} maySteer
 * @param {() => Promise<unknown>} onChange
 */
function deadLetters(feed, signal, maySteer, onChange) {
  /** @type {ReturnType<typeof pager>} */
  const pages = pager(() => letters.reload());

  /** @param {"redrive" | "purge"} verb @param {{ numbers: number[] } | { all: true }} choice */
  const change = (verb, choice) =>
    letters.act(async () => {
      const { count } = await post(`feeds/${verb}`, { feed }, choice);
      await onChange();
      return `${counted(count, "dead letter")} ${verb === "redrive" ? "made ready again" : "deleted"}.`;
    });

  /**
   * Letters go by their numbers, so that none is deleted that nobody has seen.
   * @param {number[]} numbers
   */
  async function purge(numbers) {
    const which =
      numbers.length > 1 ? `these ${numbers.length} dead letters` : `dead letter ${numbers}`;
    if (await confirmed(`Delete ${which}?`, "Delete")) await change("purge", { numbers });
  }

  /**
   * @param {AbortSignal} signal
   * @returns {Promise<{ page: Api.DeadLetter[], next?: number }>}
   */
  async function load(signal) {
    /** @type {Api.DeadLetter[]} */
    const page = await get(
      "feeds/dead",
      { feed, after: pages.after(), limit: UNITS_A_PAGE },
      signal,
    );
    if (page.length === 0) return pages.back() ? load(signal) : { page };
    // Large bodies cut a page short, so its length does not tell whether it is the last.
    const after = page.at(-1)?.number;
    const more = await get("feeds/dead", { feed, after, limit: 1 }, signal);
    return { page, next: more.length > 0 ? after : undefined };
  }

  /** @param {Api.DeadLetter} letter */
  const actions = ({ number }) =>
    maySteer && [
      button("Redrive", () => change("redrive", { numbers: [number] }), {
        label: `Redrive ${number}`,
      }),
      button("Purge", () => purge([number]), { kind: "danger", label: `Purge ${number}` }),
    ];

  /** @param {Awaited<ReturnType<typeof load>>} found @returns {Content} */
  function show({ page, next }) {
    if (page.length === 0)
      return empty(
        "No dead letters",
        "A unit that fails its last attempt waits here to be redriven.",
      );
    return [
      maySteer &&
        toolbar(
          button("Redrive all", () => change("redrive", { all: true }), { kind: "primary" }),
          button("Purge all shown", () => purge(page.map(({ number }) => number)), {
            kind: "danger",
          }),
        ),
      table("Dead letters", page, [
        ["Number", ({ number }) => String(number), "short"],
        ["Unit", ({ unit }) => unitView(unit)],
        ["Reason", ({ reason }) => h("pre", {}, reason)],
        ["Attempts", ({ attempts }) => String(attempts), "number"],
        ["Buried (UTC)", ({ buried_at }) => moment(buried_at), "short"],
        ["Actions", actions, "actions"],
      ]),
      pages.buttons(next),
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
