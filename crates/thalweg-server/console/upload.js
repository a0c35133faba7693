// @ts-check
// Dropping a file, seeing what it would change, and applying it.

import { Problem, post } from "./api.js";
import { fill, h } from "./dom.js";
import { bytes } from "./format.js";
import { parseOptions } from "./options.js";
import { MAX_DIFFERENCES, list, reportView, summary } from "./report.js";
import { latestOnly } from "./tasks.js";
import { button, failure, field, link, muted, notice, toolbar } from "./widgets.js";

/**
 * As `thalweg ingest` names a source by default.
 * @param {string} name
 */
const stem = (name) => name.replace(/\.gz$/i, "").replace(/(.)\.[^.]*$/, "$1");

/** @param {Api.Report | Api.Receipt} report */
function outcome(report) {
  if (report.withheld) return `the file was ${report.status}.`;
  if (report.status === "unchanged") return "nothing changed.";
  return `pass ${report.pass} ${report.status}, with ${summary(report)}.`;
}

/**
 * @param {AbortSignal} signal
 * @param {() => unknown} onPass Called when a file has been sent for good.
 * @param {string} [fixedSource] Without it, the user names the source.
 */
export function upload(signal, onPass, fixedSource) {
  /** @type {File | undefined} */
  let file;
  let isNamedByUser = fixedSource !== undefined;
  const nextPreview = latestOnly(signal);

  /** @type {HTMLInputElement} */
  const picker = h("input", { type: "file", class: "unseen", change: () => choose(picker.files) });
  const prompt = h("span");
  const zone = h("label", { class: "drop" }, picker, prompt);
  /** @type {HTMLInputElement} */
  const source = h("input", {
    name: "source",
    required: true,
    value: fixedSource,
    readonly: isNamedByUser,
    spellcheck: "false",
    input: () => (isNamedByUser = source.value !== ""),
  });
  const options = h("input", {
    name: "options",
    placeholder: "--zone Europe/Berlin --time-format dmy",
    spellcheck: "false",
  });
  const form = h(
    "form",
    { class: "fields", submit: preview, input: withdrawPreview },
    field("Source", source),
    field("Options, as for thalweg ingest", options),
    h("button", {}, "Preview"),
  );
  const [verdict, details] = [h("div", { role: "status" }), h("div")];
  const element = h(
    "section",
    { "aria-label": "Add a file" },
    h("h2", {}, "Add a file"),
    zone,
    form,
    verdict,
    details,
  );

  /** What is applied must be what was previewed, so any edit takes the preview away. */
  function withdrawPreview() {
    fill(verdict);
    fill(details);
    return nextPreview();
  }

  /** @param {File} [chosen] */
  function setFile(chosen) {
    file = chosen;
    // So that choosing the same file again is a change.
    picker.value = "";
    form.hidden = !file;
    fill(
      prompt,
      file
        ? [
            h("strong", {}, file.name),
            muted(`${bytes(file.size)}. Drop or choose another to replace it.`),
          ]
        : [
            h("strong", {}, "Drop a file here, or choose one"),
            muted("CSV, xlsx, JSON or gzip. Nothing is stored until you apply it."),
          ],
    );
    withdrawPreview();
  }

  /** @param {FileList | null | undefined} files */
  function choose(files) {
    if (!files?.length) return;
    if (files.length > 1) return fill(verdict, notice("warn", "Drop one file at a time."));
    setFile(files[0]);
    if (file && !isNamedByUser) source.value = stem(file.name);
    element.scrollIntoView({ block: "nearest" });
    preview();
  }

  /** @param {Event} [event] */
  async function preview(event) {
    event?.preventDefault();
    if (!file) return;
    const wanted = withdrawPreview();
    fill(verdict, h("p", { class: "loading" }, "Reading the file…"));
    try {
      const query = parseOptions(options.value);
      // Left to the server, which asks before it starts a source such as "river (1)".
      if (isNamedByUser) query.set("source", source.value);
      query.set("label", file.name);
      query.set("max_differences", String(MAX_DIFFERENCES));
      query.set("dry_run", "true");
      // A copy, since the file on disk may change before it is applied.
      const content = new Blob([await file.arrayBuffer()]);
      const send = (/** @type {HTMLElement} */ trouble) => apply(query, content, wanted, trouble);
      try {
        /** @type {Api.Report} */
        const report = await post("files", query, content);
        if (report.approve) query.set("approve", report.approve);
        if (!wanted.aborted) offer(report, send);
      } catch (error) {
        if (!(error instanceof Problem && error.status === 403)) throw error;
        if (!wanted.aborted) offerUnseen(error, send);
      }
    } catch (error) {
      if (!wanted.aborted) fill(verdict, failure(error));
    }
  }

  /**
   * @param {URLSearchParams} query
   * @param {Blob} content
   * @param {AbortSignal} wanted
   * @param {HTMLElement} trouble Where to show a failure.
   */
  async function apply(query, content, wanted, trouble) {
    query.set("dry_run", "false");
    try {
      /** @type {Api.Report | Api.Receipt} */
      const done = await post("files", query, content);
      await onPass();
      if (!wanted.aborted) conclude(done);
    } catch (error) {
      fill(trouble, failure(error));
    }
  }

  /**
   * A preview tells of what is stored, so a token that may only ingest has none.
   * @param {Problem} denial
   * @param {(trouble: HTMLElement) => Promise<void>} send
   */
  function offerUnseen(denial, send) {
    const trouble = h("div");
    fill(verdict, notice("warn", h("strong", {}, "No preview: "), denial.message));
    fill(
      details,
      toolbar(
        button("Send without a preview", () => send(trouble)),
        button("Discard", close),
      ),
      trouble,
    );
  }

  /**
   * @param {Api.Report} report
   * @param {(trouble: HTMLElement) => Promise<void>} send
   */
  function offer(report, send) {
    const trouble = h("div");
    const isRefused = report.status === "refused";
    const words = {
      applied: "Preview: ",
      unchanged: "This file would change nothing: ",
      refused: "This file would be refused: ",
    };
    fill(
      verdict,
      notice(
        isRefused ? "bad" : "plain",
        h("strong", {}, words[report.status]),
        `${summary(report)}.`,
        list(report.reasons),
      ),
    );
    fill(
      details,
      toolbar(
        button(isRefused ? "Approve and apply" : "Apply", () => send(trouble), {
          kind: isRefused ? "danger" : "primary",
        }),
        button("Discard", close),
      ),
      trouble,
      reportView(report),
    );
  }

  function close() {
    setFile();
    picker.focus();
  }

  /** @param {Api.Report | Api.Receipt} report */
  function conclude(report) {
    close();
    fill(
      verdict,
      notice(
        report.status === "refused" ? "bad" : "good",
        link("source", report.source),
        `: ${outcome(report)}`,
        list(report.reasons),
        // There was no preview to show them.
        report.withheld && list(report.warnings),
      ),
    );
  }

  // The whole page takes a drop, and the zone lights up to say so.
  addEventListener(
    "dragover",
    (event) => zone.classList.toggle("over", !!event.dataTransfer?.types.includes("Files")),
    { signal },
  );
  addEventListener("dragleave", () => zone.classList.remove("over"), { signal });
  addEventListener(
    "drop",
    (event) => {
      zone.classList.remove("over");
      choose(event.dataTransfer?.files);
    },
    { signal },
  );
  setFile();
  return element;
}
