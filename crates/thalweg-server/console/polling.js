// @ts-check
// A source that the server fetches or watches: when it does, and doing so now.

import { get, post } from "./api.js";
import { h } from "./dom.js";
import { loneMoment } from "./format.js";
import { literal, may } from "./grants.js";
import { panel } from "./panel.js";
import { list, summary } from "./report.js";
import { button, notice, toolbar } from "./widgets.js";

/** @param {Visit} visit @param {string} source @param {() => unknown} onPoll */
export function pollingPanel({ signal, me }, source, onPoll) {
  const poll = () =>
    polling.act(async () => {
      const polled = await post("poll", { source });
      await onPoll();
      return outcome(polled);
    });

  /** @type {ReturnType<typeof panel>} */
  const polling = panel(signal, {
    title: "Polling",
    isRare: true,
    isLive: true,
    /** @returns {Promise<Partial<Api.Health>>} */
    load: async (signal) => (await get("status", { pattern: literal(source) }, signal))[0] ?? {},
    show: ({ last_attempt, next_poll }) =>
      (last_attempt || next_poll) &&
      toolbar(
        h(
          "span",
          {},
          last_attempt && `Last tried at ${loneMoment(last_attempt)}. `,
          next_poll && `Next at ${loneMoment(next_poll)}. `,
        ),
        may(me, "approve", source) && button("Poll now", poll),
      ),
  });
  return polling;
}

/** @param {{ reports: Api.Report[], failures: string[] }} polled */
function outcome({ reports, failures }) {
  const passes = reports.filter(({ status }) => status !== "unchanged");
  const lines = passes.map((one) => `Pass ${one.pass} ${one.status}, with ${summary(one)}.`);
  if (failures.length > 0) return notice("bad", "The poll failed:", list([...failures, ...lines]));
  const isRefused = passes.some(({ status }) => status === "refused");
  // What it sent then may have been refused, so this is no good news in itself.
  if (passes.length === 0)
    return notice("plain", "The source has nothing new since it was last read.");
  return notice(isRefused ? "bad" : "good", lines.join("\n"));
}
