// @ts-check
// Dropping a file, seeing what it would change, and applying it.

import { Problem, post } from "./api.js";
import { fill, h } from "./dom.js";
import { fileOptions } from "./file-options.js";
import { bytes } from "./format.js";
import { field, form, input } from "./forms.js";
import { may } from "./grants.js";
import { proposal } from "./proposal.js";
import { list, summary } from "./report.js";
import { button, failure, link, muted, notice, toolbar } from "./widgets.js";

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

/** @param {Api.Report | Api.Receipt} report */
const describe = (report) =>
  notice(
    report.status === "refused" ? "bad" : "good",
    link("source", report.source),
    `: ${outcome(report)}`,
    list(report.reasons),
    // There was no preview to show them.
    report.withheld && list(report.warnings),
  );

/**
 * @param {Visit} visit
 * @param {() => unknown} onPass Called when a file has been sent for good.
 * @param {string} [fixedSource] Without it, the user names the source.
 */
export function upload({ signal, me }, onPass, fixedSource) {
  if (!(fixedSource === undefined ? may(me, "ingest") : may(me, "ingest", fixedSource)))
    return null;
  /** @type {HTMLInputElement} */
  const picker = h("input", { type: "file", class: "unseen", change: () => choose(picker.files) });
  const prompt = h("span");
  const zone = h("label", { class: "drop" }, picker, prompt);
  const settings = h("div");
  const offer = proposal(signal);
  const element = h(
    "section",
    { "aria-label": "Add a file" },
    h("h2", {}, "Add a file"),
    zone,
    settings,
    offer.element,
  );

  /** @param {string} title @param {string} more */
  function clear(
    title = "Drop a file here, or choose one",
    more = "CSV, xlsx, JSON or gzip. Nothing is stored until you apply it.",
  ) {
    // So that choosing the same file again is a change.
    picker.value = "";
    fill(prompt, h("strong", {}, title), muted(more));
    fill(settings);
  }

  /** @param {FileList | null | undefined} files */
  function choose(files) {
    if (!files?.length || element.hidden) return;
    if (files.length > 1) return offer.withdraw(notice("warn", "Drop one file at a time."));
    const file = files[0];
    clear(file.name, `${bytes(file.size)}. Drop or choose another to replace it.`);
    offer.withdraw();
    const fields = formFor(file);
    fill(settings, fields);
    element.scrollIntoView({ block: "nearest" });
    fields.requestSubmit();
  }

  /**
   * Each file has controls of its own, so that nothing carries over to the next.
   * @param {File} file
   */
  function formFor(file) {
    let isNamed = fixedSource !== undefined;
    const value = fixedSource ?? stem(file.name);
    const source = input("source", { required: true, readonly: isNamed, value });
    source.addEventListener("input", () => (isNamed = true));
    const options = fileOptions(signal);

    async function preview() {
      const query = options.query();
      // Otherwise it is left to the server, which asks before it starts a source such as "river (1)".
      if (isNamed) query.set("source", source.value);
      query.set("label", file.name);
      /** @type {Promise<ArrayBuffer> | undefined} */
      let copy;
      /** @param {import("./proposal.js").How} how */
      async function send(how) {
        // The file on disk may change before it is applied.
        copy ??= file.arrayBuffer();
        return post("files", [...query, ...Object.entries(how)], new Blob([await copy]));
      }
      const mayApprove = (/** @type {string} */ name) => may(me, "approve", name);
      const change = { subject: "This file", verb: "Apply", send, describe, onPass, mayApprove };
      await offer.propose({ ...change, onClose: () => clear() }).catch((error) => {
        const isDenied = error instanceof Problem && error.status === 403;
        if (isDenied && may(me, "ingest", source.value)) return offerUnseen(error, send);
        // The user has now been asked for the source, so what is left in its box is their answer.
        isNamed ||= String(error).includes("--source");
        options.askFor(String(error));
        throw error;
      });
    }

    const fields = form("Preview", preview, field("Source", source), options.element);
    // What is applied must be what was previewed, so any edit takes the preview away.
    fields.addEventListener("input", () => offer.withdraw());
    return fields;
  }

  /**
   * A preview tells of what is stored, so a token that may only ingest has none.
   * @param {Problem} denial
   * @param {(how: {}) => Promise<Api.Receipt>} send
   */
  function offerUnseen(denial, send) {
    async function sendUnseen() {
      const receipt = await send({});
      await onPass();
      if (!wanted.aborted) {
        clear();
        offer.withdraw();
      }
      offer.tell(describe(receipt));
    }
    const tryToSend = () => sendUnseen().catch((error) => offer.tell(failure(error)));
    const wanted = offer.withdraw([
      notice("warn", h("strong", {}, "No preview: "), denial.message),
      toolbar(
        button("Send without a preview", tryToSend),
        button("Discard", () => (clear(), offer.withdraw())),
      ),
    ]);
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
  clear();
  return element;
}
