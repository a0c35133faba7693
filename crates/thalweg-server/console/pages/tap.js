// @ts-check
// The live tap: what becomes of each message, without its payload.

import { remember } from "../address.js";
import { Problem } from "../api.js";
import { fill, h } from "../dom.js";
import { count } from "../format.js";
import { field } from "../forms.js";
import { granted } from "../grants.js";
import { events } from "../sse.js";
import { frame, row } from "../table.js";
import { TAP_COLUMNS } from "../tap-row.js";
import { latestOnly, pause } from "../tasks.js";
import { badge, button, empty, failure, heading, muted, toolbar } from "../widgets.js";

const ROWS_KEPT = 200;
const PAINT_MS = 200;
const OUTCOMES = ["delivered", "nobody", "unaccepted", "refused", "unresolved"];

/**
 * The broadest pattern that the caller may tap.
 * @param {Api.Me} me
 */
function defaultPattern(me) {
  const patterns = granted(me, "tap");
  return patterns.includes("*") ? "*" : (patterns[0] ?? "*");
}

/** @param {Visit} visit */
export function tapPage({ query, signal, me }) {
  const pattern = h("input", {
    name: "pattern",
    required: true,
    spellcheck: "false",
    value: query.get("pattern") ?? defaultPattern(me),
  });
  const station = h("input", {
    name: "station",
    placeholder: "any",
    spellcheck: "false",
    value: query.get("station") ?? "",
  });
  const outcome = h(
    "select",
    { name: "outcome" },
    h("option", { value: "" }, "any"),
    OUTCOMES.map((word) => h("option", { selected: word === query.get("outcome") }, word)),
  );
  const [state, trouble, messages] = [h("span", { role: "status" }), h("div"), messageList()];
  const nextWatch = latestOnly(signal);
  const readFilter = () => ({
    pattern: pattern.value,
    station: station.value || undefined,
    outcome: outcome.value || undefined,
  });
  let filter = readFilter();
  let isWatching = false;

  /** @param {"connecting" | "live" | "reconnecting" | "paused" | "stopped"} word */
  function setState(word) {
    isWatching = word !== "paused" && word !== "stopped";
    fill(state, badge(word, word === "live" ? "good" : word === "reconnecting" ? "warn" : "plain"));
    fill(toggle, isWatching ? "Pause" : "Resume");
  }

  async function watch() {
    const wanted = nextWatch();
    fill(trouble);
    setState("connecting");
    for (let failures = 0; !wanted.aborted; failures++) {
      let isLive = false;
      try {
        for await (const batch of events("tap", filter, wanted)) {
          if (!isLive) {
            fill(trouble);
            if (failures > 0)
              messages.noteGap("The tap was cut off here, and missed what was sent then.");
            setState("live");
            [isLive, failures] = [true, 0];
          }
          messages.add(batch);
        }
      } catch (error) {
        if (wanted.aborted) return;
        fill(trouble, failure(error));
        const mayPass = error instanceof Problem && [0, 502, 503, 504].includes(error.status);
        setState(mayPass ? "reconnecting" : "stopped");
        if (!mayPass) return;
        await pause(Math.min(500 * 2 ** failures, 10_000), wanted);
      }
    }
  }

  /** @param {Event} event */
  function submit(event) {
    event.preventDefault();
    remember((filter = readFilter()));
    messages.clear();
    watch();
  }

  const toggle = button("Pause", () => {
    if (!isWatching) return void watch();
    nextWatch();
    messages.noteGap("The tap was paused here, and missed what was sent then.");
    setState("paused");
  });
  watch();
  return [
    heading("Tap", "What becomes of each message from now on. A tap never sees a payload."),
    h(
      "section",
      {},
      h(
        "form",
        { class: "fields", submit },
        field("Streams", pattern),
        field("Station", station),
        field("Outcome", outcome),
        h("button", {}, "Watch"),
      ),
      trouble,
      toolbar(toggle, button("Clear", messages.clear), state, messages.tally),
      messages.element,
    ),
  ];
}

/**
 * The newest messages, and a count of all. It is painted a few times a second, however fast they
 * come.
 */
function messageList() {
  const [body, tally] = [h("tbody"), muted()];
  const listing = h(
    "div",
    {},
    frame("Messages", TAP_COLUMNS, body),
    h(
      "p",
      { class: "muted" },
      `The newest ${ROWS_KEPT} are kept. `,
      'Under "To stations", "none" means that no station took the message, ',
      'and "not known" that this was not recorded.',
    ),
  );
  const nothing = empty("No messages yet", "Each appears here as it is published.");
  /** @type {Api.TapMessage[]} */
  let waiting = [];
  let [seen, sampledOut, dropped, oneIn, isDue] = [0, 0, 0, 1, false];

  function paint() {
    isDue = false;
    body.prepend(...waiting.reverse().map((message) => row(TAP_COLUMNS, message)));
    waiting = [];
    while (body.rows.length > ROWS_KEPT) body.deleteRow(-1);
    nothing.hidden = body.rows.length > 0;
    listing.hidden = !nothing.hidden;
    fill(
      tally,
      `${count(seen)} seen, ${count(sampledOut)} sampled out, ${count(dropped)} dropped `,
      oneIn > 1 && badge(`sampling 1 in ${count(oneIn)}`, "warn"),
    );
  }

  paint();
  return {
    element: [nothing, listing],
    tally,
    /** @param {Api.TapBatch} batch */
    add(batch) {
      waiting = waiting.concat(batch.messages).slice(-ROWS_KEPT);
      seen += batch.messages.length + batch.sampled_out + batch.dropped;
      sampledOut += batch.sampled_out;
      dropped += batch.dropped;
      oneIn = batch.one_in;
      if (!isDue) setTimeout(paint, PAINT_MS);
      isDue = true;
    },
    /** @param {string} words */
    noteGap(words) {
      paint();
      body.prepend(h("tr", { class: "gap" }, h("td", { colspan: TAP_COLUMNS.length }, words)));
      paint();
    },
    clear() {
      [waiting, seen, sampledOut, dropped, oneIn] = [[], 0, 0, 0, 1];
      fill(body);
      paint();
    },
  };
}
