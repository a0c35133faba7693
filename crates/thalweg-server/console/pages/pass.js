// @ts-check
// One pass: what it changed, and the ways back.

import { address } from "../address.js";
import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { download } from "../download.js";
import { loneMoment } from "../format.js";
import { may } from "../grants.js";
import { panel } from "../panel.js";
import { amendment, outcome, proposal } from "../proposal.js";
import { FIRST_DIFFERENCES, list, reportView, summary } from "../report.js";
import { badge, button, empty, failure, fold, heading, link, notice, toolbar } from "../widgets.js";

/** @param {Visit} visit */
export function passPage(visit) {
  const { query, signal } = visit;
  const [source, number] = [query.get("name") ?? "", Number(query.get("pass")) || 0];
  const rest = h("div");
  const record = panel(signal, {
    /** @returns {Promise<Api.Pass[]>} */
    load: (signal) => get("passes", { source, after: Math.max(number - 1, 0), limit: 1 }, signal),
    show([pass]) {
      if (pass?.pass !== number)
        return empty("No such pass", "A pass that changes nothing leaves no record.");
      if (pass.status !== "applied") return facts(source, pass);
      const then = () => download(source, signal, { as_of: String(number) }).content;
      fill(
        rest,
        changes(source, number, signal),
        fold("Download the readings as they then stood", then),
      );
      return [facts(source, pass), waysBack(visit, source, pass)];
    },
  });
  return [
    heading(`Pass ${number} of ${source}`, null, link("source", source)),
    record.element,
    rest,
  ];
}

/** @param {string} source @param {Api.Pass} pass */
function facts(source, pass) {
  const { status, at, label, author, reasons = [], takes_back = [] } = pass;
  return [
    h(
      "p",
      {},
      badge(status),
      ` ${loneMoment(at)}`,
      author && `, by ${author}`,
      label && `: ${label}`,
    ),
    h("p", {}, h("strong", {}, summary(pass))),
    takes_back.length > 0 &&
      h(
        "p",
        {},
        "It took back ",
        takes_back.map((pass, index) => [
          index > 0 && ", ",
          h("a", { href: address("pass", { name: source, pass }) }, `pass ${pass}`),
        ]),
      ),
    reasons.length > 0 &&
      notice(
        "warn",
        status === "applied" ? "It was approved in spite of this:" : "Why:",
        list(reasons),
      ),
  ];
}

/** @param {Visit} visit @param {string} source @param {Api.Pass} record */
function waysBack({ signal, me }, source, { pass, cause }) {
  const offer = proposal(signal);
  /** @param {string} subject @param {string} verb @param {string} past @param {object} operation */
  const preview = (subject, verb, past, operation) =>
    offer
      .propose({ subject, verb, send: amendment(source, operation), describe: outcome(past) })
      .catch((error) => offer.withdraw(failure(error)));
  const isOwn = cause !== "derived";
  return [
    toolbar(
      isOwn &&
        may(me, cause === "correction" ? "correct" : "approve", source) &&
        button("Undo this pass…", () => preview("Undoing it", "Undo", "Undone", { undo: pass })),
      isOwn &&
        may(me, "ingest", source) &&
        button("Revert to this pass…", () =>
          preview("Reverting", "Revert", "Reverted", { revert: pass }),
        ),
    ),
    offer.element,
  ];
}

/** @param {string} source @param {number} pass @param {AbortSignal} signal */
function changes(source, pass, signal) {
  /** @param {number} most @returns {Promise<Api.Report>} */
  const listMore = (most) => get("diff", { source, new: pass, limit: most }, signal);
  return panel(signal, {
    title: "What it changed",
    load: () => listMore(FIRST_DIFFERENCES),
    show: (report) => reportView(report, signal, { listMore }),
  }).element;
}
