// @ts-check
// A control for each option of a file, as the server's own description of its API lists them.

import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { flagOf } from "./format.js";
import { checkbox, field, input } from "./forms.js";
import { code, failure } from "./widgets.js";

/** The parameters that the console sets itself. */
const OWN = ["source", "label", "dry_run", "previewed", "approve", "max_differences"];

/** @param {AbortSignal} signal */
export function fileOptions(signal) {
  const fields = h("div", { class: "options" });
  const element = h("details", { class: "whole" }, h("summary", {}, "Options"), fields);
  const loaded = get("../openapi.json", {}, signal).then(
    ({ paths }) => fill(fields, paths["/v1/files"].post.parameters.map(fieldFor)),
    (error) => fill(fields, failure(error)),
  );
  const controls = () =>
    /** @type {HTMLInputElement[]} */ ([...fields.querySelectorAll("input, textarea")]);

  return {
    element,
    query() {
      const query = new URLSearchParams();
      for (const { name, type, checked, value } of controls()) {
        const values = type === "checkbox" ? [checked ? "true" : ""] : value.split("\n");
        for (const one of values) if (one.trim()) query.append(name, one.trim());
      }
      return query;
    },
    /**
     * Marks the options that an error asks for, and goes to the first.
     * @param {string} message
     */
    async askFor(message) {
      await loaded;
      const flags = new Set(message.match(/--[a-z-]+/g));
      const asked = controls().filter(({ name }) => flags.has(flagOf(name)));
      for (const control of controls())
        control.parentElement?.classList.toggle("asked", asked.includes(control));
      element.open ||= asked.length > 0;
      asked[0]?.focus({ preventScroll: true });
      // The error is just above, once its sender has shown it.
      if (asked.length > 0) element.parentElement?.scrollIntoView();
    },
  };
}

/** @param {Api.Parameter} parameter */
function fieldFor({ name, in: place, description, schema }) {
  if (place !== "query" || OWN.includes(name)) return null;
  const label = name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
  // Errors name an option by its flag.
  const hint = [code(flagOf(name)), " ", description];
  if (schema.type === "boolean") return checkbox(label, input(name), hint);
  return schema.type === "array"
    ? field(`${label}, one a line`, h("textarea", { name, rows: 1, spellcheck: "false" }), hint)
    : field(label, input(name), hint);
}
