// @ts-check
// Asking for a token.

import { token } from "../api.js";
import { fill, h } from "../dom.js";
import { field } from "../forms.js";
import { code, failure, heading } from "../widgets.js";

/**
 * @param {string | undefined} reason Why the last token was no good.
 * @param {() => unknown} onToken
 */
export function signInPage(reason, onToken) {
  // It has no name, so that no submission could put it in a URL.
  const secret = h("input", { type: "password", required: true, autocomplete: "off" });
  const trouble = h("div", {}, reason && failure(reason));
  /** @param {Event} event */
  const submit = (event) => {
    event.preventDefault();
    const text = secret.value.trim();
    if (!/^[!-~]+$/.test(text))
      return fill(
        trouble,
        failure("That is not a token: one has only ASCII characters, and no spaces."),
      );
    token.set(text);
    onToken();
  };
  return h(
    "section",
    { class: "sign-in" },
    heading("Sign in", "This server needs a token. It is kept for this tab alone."),
    trouble,
    h(
      "form",
      { class: "fields", submit },
      field("Token", secret),
      h("button", { class: "primary" }, "Sign in"),
    ),
    h(
      "p",
      { class: "muted" },
      "An administrator makes one with ",
      code("thalweg token create"),
      ".",
    ),
  );
}
