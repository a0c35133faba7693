// @ts-check
// A source's newest standing refusal, to be approved or rejected, whole or series by series.

import { h } from "./dom.js";
import { loneMoment } from "./format.js";
import { literal, may } from "./grants.js";
import { panel } from "./panel.js";
import { FIRST_DIFFERENCES, list, reportView, summary, touched } from "./report.js";
import { amend, findSource } from "./source-api.js";
import { latestOnly } from "./tasks.js";
import { button, failure, muted, notice, toolbar } from "./widgets.js";

/**
 * It is never refreshed unasked, so that what is approved is what was read.
 * @param {Visit} visit
 * @param {string} source
 * @param {() => Promise<unknown>} onPass
 */
export function refusalPanel({ signal, me }, source, onPass) {
  const mayDecide = may(me, "approve", source);
  const nextReview = latestOnly(signal);

  /** @param {string | undefined} token @param {string[]} series @returns {Promise<void>} */
  const approve = (token, series = []) =>
    refusal.act(async () => {
      const report = await amend(source, { approve: { token, series: series.map(literal) } });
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

  /** @param {number} pass @param {string[]} series @returns {Promise<void>} */
  const reject = (pass, series = []) =>
    refusal.act(async () => {
      await amend(source, { reject: { pass, series: series.map(literal) } });
      await onPass();
      return series.length ? `${series} of pass ${pass} is rejected.` : `Pass ${pass} is rejected.`;
    });

  /** @param {number} pass @param {number} most @returns {Promise<Api.Report>} */
  const review = (pass, most) =>
    amend(source, { approve: { pass } }, { dry_run: true, max_differences: most });

  /** @param {AbortSignal} signal */
  async function load(signal) {
    const found = await findSource(source, signal);
    if (!found?.refused) return null;
    // The review of a large pass takes a while.
    refusal.element.hidden = false;
    // A token may be allowed to see the reasons, and not the readings.
    /** @type {Api.Report | Error} */
    const report = await review(found.refused.pass, FIRST_DIFFERENCES).catch((error) => error);
    return { record: found.refused, report, older: found.refusals?.slice(0, -1) ?? [] };
  }

  /** @param {Awaited<ReturnType<typeof load>>} found @returns {Content} */
  function show(found) {
    const shown = nextReview();
    if (!found) return null;
    const { record, report, older } = found;
    const { pass, label, at } = record;
    const title = h(
      "strong",
      {},
      `Pass ${pass}${label ? ` (${label})` : ""} was refused at ${loneMoment(at)}.`,
    );
    const rejectAll = mayDecide && button("Reject", () => reject(pass));
    if (report instanceof Error)
      return [notice("bad", title, list(record.reasons)), failure(report), toolbar(rejectAll)];

    const token = report.approve ?? record.approve;
    /** @param {Api.SeriesReport} series */
    const decideOne = ({ name, ...counts }) =>
      touched(counts) > 0 && [
        button("Approve", () => approve(token, [name]), { label: `Approve ${name}` }),
        button("Reject", () => reject(pass, [name]), { label: `Reject ${name}` }),
      ];
    return [
      notice("bad", title, list(report.reasons ?? record.reasons)),
      toolbar(
        mayDecide && button("Approve", () => approve(token), { kind: "primary" }),
        rejectAll,
        muted(
          `If the source is right, approving applies ${summary(report)}. `,
          older.length > 0 && `Older refusals stand too, and come next: pass ${older.join(", ")}.`,
        ),
      ),
      reportView(report, shown, {
        listMore: (most) => review(pass, most),
        isPending: true,
        actions: mayDecide && report.series.filter(touched).length > 1 ? decideOne : undefined,
      }),
    ];
  }

  const refusal = panel(signal, { title: "Refused pass", isRare: true, load, show });
  return refusal;
}
