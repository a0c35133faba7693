// @ts-check
// One series: its chart, and below that what is in view, or a way to act on it.

import { address, here } from "../address.js";
import { get } from "../api.js";
import { PERIODS, chart } from "../chart.js";
import { correct } from "../correct.js";
import { correctionsPanel } from "../corrections.js";
import { details } from "../details.js";
import { fill, h } from "../dom.js";
import { download } from "../download.js";
import { instant } from "../format.js";
import { checkbox, field, form, input, textIn } from "../forms.js";
import { literal, mayCorrect, sourceOf } from "../grants.js";
import { panel } from "../panel.js";
import { historyPanel, readingsPanel, revisionsTable } from "../readings.js";
import { tabs } from "../tabs.js";
import { latestOnly } from "../tasks.js";
import { bounds, millis } from "../time-axis.js";
import { button, empty, heading, link } from "../widgets.js";

/** @param {Visit} visit */
export function seriesPage(visit) {
  const { query, signal, me } = visit;
  const name = query.get("name") ?? "";
  const [lead, past] = [h("span"), h("div")];
  const [nextChart, nextPast, nextTab] = [1, 2, 3].map(() => latestOnly(signal));
  /** @type {Api.Series | undefined} */
  let about;
  /** @type {ReturnType<typeof chart>} */
  let drawn;
  /** @type {{ data: Api.Chart, view: import("../time-axis.js").View, isWhole: boolean }} */
  let inView;
  /** @type {ReturnType<typeof download> | undefined} */
  let saving;

  const corrector = mayCorrect(me, name) && correct(name, signal, () => whole.reload());
  const onChoose =
    corrector &&
    ((/** @type {Chosen} */ chosen) => {
      below.open("Correct");
      corrector.choose(chosen);
    });

  /** @param {Api.Mark} mark */
  function actionsOn({ time }) {
    const zoom = () => {
      drawn.closeIn(millis(time));
      /** @type {HTMLElement} */ (drawn.element.querySelector(".plot")).focus();
    };
    const history = () => {
      const { element } = historyPanel(name, time, nextPast());
      fill(past, element);
      element.focus();
    };
    return [
      button("Zoom", zoom, { label: `Zoom to ${instant(time)}` }),
      button("History", history, { label: `History of ${instant(time)}` }),
    ];
  }

  const below = tabs(query, {
    Revisions: () => revisionsTable(inView.data, actionsOn),
    Readings: () => readingsPanel(name, inView.view, nextTab(), onChoose).element,
    Correct: corrector && (() => corrector.element),
    Corrections: () =>
      correctionsPanel({ ...visit, signal: nextTab() }, name, whole.reload).element,
    Compare: comparison,
    Download() {
      const { view, isWhole } = inView;
      saving ??= download(name, signal, isWhole ? {} : bounds(view));
      return saving.content;
    },
    Details: () => about && details(me, about, loadAbout),
  });
  below.element.hidden = true;

  async function loadAbout() {
    [about] = await get("series", { pattern: literal(name) }, signal);
    fill(lead, [about?.description, about?.unit && `in ${about.unit}`].filter(Boolean).join(", "));
    return about;
  }

  const whole = panel(signal, {
    /** @returns {Promise<Api.Chart>} */
    async load(signal) {
      const [data] = await Promise.all([
        get("chart", { series: name, width: PERIODS }, signal),
        loadAbout(),
      ]);
      return data;
    },
    show(data) {
      if (data.readings + data.revisions === 0)
        return empty("No readings", "Nothing has ever been stored under this name.");
      fill(past);
      // The address has the view, which a new chart keeps.
      drawn = chart(here().query, nextChart(), data, {
        onChoose: onChoose || undefined,
        onView(data, view, isWhole) {
          inView = { data, view, isWhole };
          below.element.hidden = false;
          below.refresh("Revisions", "Readings");
          saving?.setPeriod(isWhole ? {} : bounds(view));
        },
      });
      return drawn.element;
    },
  });
  return [heading(name, lead, link("source", sourceOf(name))), whole.element, past, below.element];
}

/** Chooses what else the chart shows. */
function comparison() {
  const { query } = here();
  const raw = input("raw", { checked: query.has("raw") });
  const pass = input("as_of", {
    value: query.get("as_of") ?? "",
    pattern: "\\d+",
    placeholder: "none",
  });
  const others = h(
    "textarea",
    { name: "with", rows: 1, spellcheck: "false" },
    query.getAll("with").join("\n"),
  );

  function compare() {
    const kept = [...here().query].filter(([name]) => !["raw", "as_of", "with"].includes(name));
    const names = others.value.split("\n").flatMap((value) => textIn({ value }) ?? []);
    location.hash = address("series", [
      ...kept,
      ["raw", raw.checked || undefined],
      ["as_of", textIn(pass)],
      ...names.map((name) => /** @type {const} */ (["with", name])),
    ]);
  }

  return form(
    "Draw",
    compare,
    field("As it was after pass", pass),
    field("Other series, one a line", others),
    checkbox("As the source sent it", raw),
  );
}
