// @ts-check
// Making a correction of a reading or a period.

import { h } from "./dom.js";
import { zoned } from "./format.js";
import { field, form, input, instantIn, numberIn, select, textIn } from "./forms.js";
import { sourceOf } from "./grants.js";
import { amendment, outcome, proposal } from "./proposal.js";

/** @param {string} series @param {AbortSignal} signal @param {() => unknown} onPass */
export function correct(series, signal, onPass) {
  const first = input("first", { required: true, placeholder: "2026-04-06 09:00" });
  const last = input("last", { placeholder: "only the first" });
  const replicate = input("replicate", { placeholder: "all" });
  const amount = input("amount", { inputmode: "decimal" });
  const flag = input("flag", { placeholder: "none" });
  const reason = input("reason", { required: true, spellcheck: "true" });
  const action = select("action", {
    withdraw: "Withdraw",
    value: "Set the value",
    offset: "Shift by",
    qualifier: "Flag as",
  });
  const [amountField, flagField] = [field("Number", amount), field("Qualifier", flag)];
  const replicateField = field("Replicate", replicate);
  const offer = proposal(signal);

  function fit() {
    amount.required = ["value", "offset"].includes(action.value);
    amountField.hidden = !amount.required;
    flagField.hidden = action.value !== "qualifier";
  }

  function effect() {
    if (action.value === "withdraw") return { withdraw: true };
    return { [action.value]: amount.required ? numberIn(amount) : flag.value.trim() };
  }

  function preview() {
    const span = { from: instantIn(first).at, to: instantIn(textIn(last) ? last : first).after };
    const correction = { series, span, replicate: numberIn(replicate), reason: reason.value };
    return offer.propose({
      subject: "This correction",
      verb: "Save the correction",
      send: amendment(sourceOf(series), { correct: [{ ...correction, ...effect() }] }),
      describe: outcome("Corrected"),
      onPass,
      onClose: () => (fields.reset(), fit()),
    });
  }

  const fields = form(
    "Preview",
    preview,
    field(zoned("From"), first),
    field("Through", last),
    replicateField,
    field("Action", action),
    amountField,
    flagField,
    field("Reason", reason),
  );
  fields.addEventListener("input", () => offer.withdraw());
  action.addEventListener("change", fit);
  replicateField.hidden = true;
  fit();

  return {
    element: h(
      "div",
      {},
      h(
        "p",
        { class: "muted" },
        "Click a reading on the chart, or hold Shift and drag across several.",
      ),
      fields,
      offer.element,
    ),
    /** @param {Chosen} chosen */
    choose(chosen) {
      offer.withdraw();
      [first.value, last.value] = [chosen.first, chosen.last ?? ""];
      replicate.value = String(chosen.replicate ?? "");
      replicateField.hidden = chosen.replicate === undefined;
      // The chart keeps the focus. A button in the table of readings has gone, and lost it.
      if (document.activeElement === document.body) action.focus();
    },
  };
}
