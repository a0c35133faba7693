// @ts-check
// Showing what a change would do, and then doing exactly that, or showing it again.

import { fill, h } from "./dom.js";
import { counted } from "./format.js";
import { FIRST_DIFFERENCES, list, reportView, summary, warnings } from "./report.js";
import { amend } from "./source-api.js";
import { latestOnly } from "./tasks.js";
import { button, failure, notice, once, toolbar } from "./widgets.js";

/**
 * @typedef {{ max_differences?: number, dry_run?: true, previewed?: string, approve?: string }} How
 * @typedef {object} Change
 * @property {string} subject What the verdict calls it, such as "This file".
 * @property {string} verb The text of the button that makes it.
 * @property {(how: How) => Promise<Api.Report>} send
 * @property {(report: Api.Report) => Content} describe What is said once it is made.
 * @property {() => unknown} [onPass] Brings the page up to date.
 * @property {() => unknown} [onClose] Called once it is made or discarded.
 * @property {(source: string) => boolean} [mayApprove] Whether to offer that, if it would be refused.
 */

/**
 * How an amendment is sent.
 * @param {string} source
 * @param {object} operation
 * @returns {Change["send"]}
 */
export const amendment = (source, operation) => (how) => amend(source, operation, how);

/** @param {AbortSignal} signal */
export function proposal(signal) {
  const [verdict, details] = [h("div", { role: "status", tabindex: -1 }), h("div")];
  // Apart from the offer, since what came of a change must be told even if another has taken its place.
  const result = h("div", { role: "status" });
  const nextOffer = latestOnly(signal);

  /** @param {Content} content */
  function tell(content) {
    fill(result, content);
    result.scrollIntoView({ block: "nearest" });
  }

  /**
   * Takes away any offer, and says this in its place.
   * @param {Content} [content]
   */
  function withdraw(content) {
    // The button that has the focus is about to go.
    if (details.contains(document.activeElement)) verdict.focus({ preventScroll: true });
    fill(verdict, content);
    fill(details);
    return nextOffer();
  }

  /**
   * If there can be no preview, it throws the reason.
   * @param {Change} change
   */
  async function propose(change) {
    fill(result);
    const wanted = withdraw(h("p", { class: "loading" }, "Working out what would change…"));
    try {
      const report = await change.send({ dry_run: true, max_differences: FIRST_DIFFERENCES });
      if (!wanted.aborted) offer(change, report);
    } catch (error) {
      if (wanted.aborted) return;
      withdraw();
      throw error;
    }
  }

  /** @param {Change} change @param {Api.Report} report @param {Content} [preface] */
  function offer(change, report, preface) {
    const wanted = withdraw([preface, verdictOn(change.subject, report), warnings(report)]);
    const discard = button("Discard", () => (withdraw(), change.onClose?.()));
    const overtaken = notice(
      "warn",
      h("strong", {}, "The readings have changed since the preview, so nothing was done."),
    );

    async function apply() {
      fill(result);
      const { preview: previewed, approve } = report;
      const done = await change.send({ previewed, approve, max_differences: FIRST_DIFFERENCES });
      if (done.dry_run) return wanted.aborted ? tell(overtaken) : offer(change, done, overtaken);
      await change.onPass?.();
      if (!wanted.aborted) {
        withdraw();
        change.onClose?.();
      }
      tell(change.describe(done));
    }

    // What has been sent can no longer be discarded.
    const tryToApply = () => once(discard, apply).catch((error) => tell(failure(error)));

    /** @param {number} most */
    async function listMore(most) {
      const longer = await change.send({ dry_run: true, max_differences: most });
      if (longer.preview !== report.preview && !wanted.aborted) offer(change, longer, overtaken);
      return longer;
    }

    const isRefused = report.status === "refused";
    const kind = isRefused || report.withdrawn > 0 ? "danger" : "primary";
    fill(
      details,
      toolbar(
        (!isRefused || change.mayApprove?.(report.source)) &&
          button(isRefused ? "Approve and apply" : change.verb, tryToApply, { kind }),
        discard,
      ),
      reportView(report, wanted, { listMore, isPending: true }),
    );
    verdict.scrollIntoView({ block: "nearest" });
  }

  return { element: h("div", {}, result, verdict, details), propose, withdraw, tell };
}

/** @param {string} subject @param {Api.Report} report */
function verdictOn(subject, report) {
  /** @param {"bad" | "plain"} tone @param {string} words */
  const say = (tone, words) =>
    notice(tone, h("strong", {}, `${words}: `), `${summary(report)}.`, list(report.reasons));
  if (report.status === "refused") return say("bad", `${subject} would be refused`);
  if (report.status === "unchanged") return say("plain", `${subject} would change nothing`);
  if (report.withdrawn === 0) return say("plain", "Preview");
  return say("bad", `${subject} would take away ${counted(report.withdrawn, "reading")}`);
}

/**
 * What came of an amendment.
 * @param {string} past Such as "Undone".
 * @returns {Change["describe"]}
 */
export const outcome = (past) => (report) =>
  report.status === "refused"
    ? notice("bad", "It was refused.", list(report.reasons))
    : notice(
        "good",
        report.pass ? `${past} as pass ${report.pass}: ${summary(report)}.` : "Nothing changed.",
      );
