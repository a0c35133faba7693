// @ts-check
// One source: its standing refusal, its series and its passes.

import { address } from "../address.js";
import { get, post } from "../api.js";
import { h } from "../dom.js";
import { count, moment } from "../format.js";
import { panel } from "../panel.js";
import { COUNTS, MAX_DIFFERENCES, list, reportView, summary } from "../report.js";
import { table } from "../table.js";
import { upload } from "../upload.js";
import {
  badge,
  button,
  empty,
  failure,
  heading,
  link,
  muted,
  notice,
  toolbar,
} from "../widgets.js";
import { troubles } from "./sources.js";

const PASSES_A_PAGE = 25;

/**
 * A name as part of a pattern, in which its stars would otherwise match anything.
 * @param {string} name
 */
const literal = (name) => name.replaceAll("*", "[*]");

/** @param {Visit} visit */
export function sourcePage({ query, signal }) {
  const name = query.get("name") ?? "";
  const reloadAll = () => Promise.all([refusal, series, passes].map((one) => one.reload()));
  const series = seriesPanel(name, signal);
  const passes = passesPanel(name, signal);
  const refusal = refusalPanel(name, signal, () => Promise.all([series.reload(), passes.reload()]));
  return [
    heading(name, null, h("a", { href: address("sources") }, "Sources")),
    refusal.element,
    troubles(signal, name),
    series.element,
    passes.element,
    upload(signal, reloadAll, name),
  ];
}

/** @param {string} name @param {AbortSignal} signal */
async function find(name, signal) {
  /** @type {Api.Source[]} */
  const sources = await get("sources", { pattern: literal(name) }, signal);
  return sources.find((source) => source.name === name);
}

/**
 * It is never refreshed unasked, so that what is approved is what was read.
 * @param {string} source
 * @param {AbortSignal} signal
 * @param {() => Promise<unknown>} onPass
 */
function refusalPanel(source, signal, onPass) {
  /** @param {string | undefined} token @returns {Promise<void>} */
  const approve = (token) =>
    refusal.act(async () => {
      /** @type {Api.Report} */
      const report = await post("approve", {}, { source, approve: token });
      await onPass();
      if (report.status === "refused")
        return notice(
          "warn",
          "The source has changed since this was shown, so nothing was approved. Look again.",
        );
      return report.status === "applied"
        ? `Approved as pass ${report.pass}: ${summary(report)}.`
        : "Approved, and nothing changed.";
    });

  /** @param {number} pass @returns {Promise<void>} */
  const reject = (pass) =>
    refusal.act(async () => {
      await post("amendments", {}, { source, operation: { reject: { pass } } });
      await onPass();
      return `Pass ${pass} is rejected.`;
    });

  const refusal = panel(signal, {
    title: "Refused pass",
    isRare: true,
    async load(signal) {
      const { refused: pass, refusals } = (await find(source, signal)) ?? {};
      if (!pass) return null;
      // The review of a large pass takes a while.
      refusal.element.hidden = false;
      // A token may be allowed to see the reasons, and not the readings.
      /** @type {Api.Report | Error} */
      const review = await get(
        "refusal",
        { source, max_differences: MAX_DIFFERENCES },
        signal,
      ).catch((error) => error);
      return { pass, review, older: refusals?.slice(0, -1) ?? [] };
    },
    show(found) {
      if (!found) return null;
      const { pass, review, older } = found;
      const title = h(
        "strong",
        {},
        `Pass ${pass.pass}${pass.label ? ` (${pass.label})` : ""} was refused at ${moment(pass.at)} UTC.`,
      );
      if (review instanceof Error)
        return [
          notice("bad", title, list(pass.reasons)),
          failure(review),
          toolbar(button("Reject", () => reject(pass.pass))),
        ];
      return [
        notice("bad", title, list(review.reasons ?? pass.reasons)),
        toolbar(
          button("Approve", () => approve(review.approve ?? pass.approve), { kind: "primary" }),
          button("Reject", () => reject(pass.pass)),
          muted(
            `If the source is right, approving applies ${summary(review)}. `,
            older.length > 0 && `Older refusals stand too, and come next: pass ${older.join(", ")}.`,
          ),
        ),
        reportView(review),
      ];
    },
  });
  return refusal;
}

/** @param {string} source @param {AbortSignal} signal */
function seriesPanel(source, signal) {
  return panel(signal, {
    title: "Series",
    /** @returns {Promise<Api.Series[]>} */
    load: (signal) => get("series", { pattern: `${literal(source)}/*` }, signal),
    show: (series) =>
      series.length === 0
        ? empty("No series", "They appear when a pass is applied.")
        : table("Series", series, [
            ["Series", ({ name }) => link("series", name)],
            [
              "Readings",
              ({ readings, withheld }) => (withheld ? muted("not shown") : count(readings)),
              "number",
            ],
          ]),
  });
}

/** @param {string} source @param {AbortSignal} signal */
function passesPanel(source, signal) {
  /**
   * The newest pass of each page that was turned to. With none, the latest page is shown.
   * @type {number[]}
   */
  const turned = [];

  /**
   * The server lists oldest first, so a page is found by counting back.
   * @param {AbortSignal} signal
   * @returns {Promise<Api.Pass[]>}
   */
  async function load(signal) {
    const last = turned.at(-1);
    if (last)
      return get(
        "passes",
        { source, after: Math.max(last - PASSES_A_PAGE, 0), limit: Math.min(last, PASSES_A_PAGE) },
        signal,
      );
    const { refused, applied } = (await find(source, signal)) ?? {};
    const newest = Math.max(refused?.pass ?? 0, applied?.pass ?? 0);
    return get("passes", { source, after: Math.max(newest - PASSES_A_PAGE, 0) }, signal);
  }

  /** @param {Api.Pass[]} page @returns {Content} */
  function show(page) {
    if (page.length === 0)
      return empty("No passes", "A pass that changes nothing leaves no record.");
    return [
      table("Passes", [...page].reverse(), [
        ["Pass", ({ pass, status }) => [`${pass} `, badge(status)], "short"],
        ["When (UTC)", ({ at }) => moment(at), "short"],
        ["File", ({ label, reasons }) => [label, muted(list(reasons))]],
        ...COUNTS,
      ]),
      toolbar(
        turned.length > 0 && button("Newer", () => (turned.pop(), passes.reload())),
        page[0].pass > 1 && button("Older", () => (turned.push(page[0].pass - 1), passes.reload())),
      ),
    ];
  }

  const passes = panel(signal, { title: "Passes", load, show });
  return passes;
}
