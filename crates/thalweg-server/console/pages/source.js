// @ts-check
// One source: what needs a decision, its series and its passes.

import { address } from "../address.js";
import { get } from "../api.js";
import { attention } from "../attention.js";
import { correctionsPanel } from "../corrections.js";
import { derivationView } from "../derive.js";
import { h } from "../dom.js";
import { download } from "../download.js";
import { count, moment, zoned } from "../format.js";
import { finder } from "../forms.js";
import { literal, may } from "../grants.js";
import { panel } from "../panel.js";
import { pollingPanel } from "../polling.js";
import { refusalPanel } from "../refusal.js";
import { COUNTS, list } from "../report.js";
import { findSource } from "../source-api.js";
import { table } from "../table.js";
import { upload } from "../upload.js";
import { badge, button, empty, fold, heading, link, muted, toolbar } from "../widgets.js";

const PASSES_A_PAGE = 25;

/** @param {Visit} visit */
export function sourcePage(visit) {
  const { query, signal, me } = visit;
  const name = query.get("name") ?? "";
  /** @returns {Promise<unknown>} */
  const onPass = () => Promise.all([series.reload(), passes.reload(), corrections?.reload()]);
  const series = seriesPanel(visit, name);
  const passes = passesPanel(name, signal);
  const refusal = refusalPanel(visit, name, onPass);
  const corrections = may(me, "read") ? correctionsPanel(visit, name, onPass) : undefined;
  const concerns = attention(visit, name);
  const onFile = () => Promise.all([onPass(), refusal.reload(), concerns.reload()]);
  const adding = upload(visit, onFile, name);
  /** @type {ReturnType<typeof panel>} */
  const derivation = panel(signal, {
    title: "Derived",
    isRare: true,
    load: (signal) => findSource(name, signal),
    show(source) {
      if (adding) adding.hidden = !!source?.derivation;
      return source && derivationView(me, source, derivation.act);
    },
  });
  return [
    heading(name, null, h("a", { href: address("sources") }, "Sources")),
    refusal.element,
    concerns.element,
    (may(me, "read", `${name}/*`) || may(me, "approve", name)) &&
      pollingPanel(visit, name, onFile).element,
    corrections?.element,
    derivation.element,
    series.element,
    passes.element,
    adding,
    may(me, "read") && fold("Download", () => download(name, signal).content),
  ];
}

/** @param {Visit} visit @param {string} source */
function seriesPanel({ query, signal }, source) {
  const search = finder("Find a series", query, () => series.repaint());
  /** @param {Api.Series} series */
  const isFound = ({ name, description, tags = [] }) => search.finds(name, description, ...tags);
  const series = panel(signal, {
    title: "Series",
    tools: search.element,
    isLive: true,
    /** @returns {Promise<Api.Series[]>} */
    load: (signal) => get("series", { pattern: `${literal(source)}/*` }, signal),
    show: (all) =>
      all.length === 0
        ? empty("No series", "They appear when a pass is applied.")
        : !all.some(isFound)
          ? empty("None found", "No series has that in its name, description or tags.")
          : table("Series", all.filter(isFound), [
              [
                "Series",
                ({ name, description }) => [
                  link("series", name),
                  description && muted(` ${description}`),
                ],
              ],
              [
                "Readings",
                ({ readings, withheld }) => (withheld ? muted("not shown") : count(readings)),
                "number",
              ],
              ["Unit", ({ unit }) => unit, "short"],
              [zoned("First"), ({ first }) => first && moment(first), "short"],
              [zoned("Last"), ({ last }) => last && moment(last), "short"],
            ]),
  });
  return series;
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
    const { refused, applied } = (await findSource(source, signal)) ?? {};
    const newest = Math.max(refused?.pass ?? 0, applied?.pass ?? 0);
    return get("passes", { source, after: Math.max(newest - PASSES_A_PAGE, 0) }, signal);
  }

  /** @param {number} pass */
  const linkTo = (pass) =>
    h(
      "a",
      {
        href: address("pass", { name: source, pass }),
        "aria-label": `Pass ${pass}`,
        class: "pass",
      },
      String(pass),
    );

  /** @param {Api.Pass[]} page @returns {Content} */
  function show(page) {
    if (page.length === 0)
      return empty("No passes", "A pass that changes nothing leaves no record.");
    return [
      table("Passes", [...page].reverse(), [
        ["Pass", ({ pass, status }) => [linkTo(pass), " ", badge(status)], "short"],
        [zoned("When"), ({ at }) => moment(at), "short"],
        ["What", ({ label, reasons }) => [label, muted(list(reasons))]],
        ...COUNTS,
      ]),
      toolbar(
        turned.length > 0 && button("Newer", () => (turned.pop(), passes.reload())),
        page[0].pass > 1 && button("Older", () => (turned.push(page[0].pass - 1), passes.reload())),
      ),
    ];
  }

  const passes = panel(signal, { title: "Passes", isLive: true, load, show });
  return passes;
}
