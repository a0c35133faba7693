// @ts-check
// Getting readings out as a file, with the command and the Python that do the same.

import { request, token } from "./api.js";
import { fill, h } from "./dom.js";
import { flagOf, instant } from "./format.js";
import { checkbox, field, form, input, select, textIn } from "./forms.js";
import { literal, sourceOf } from "./grants.js";
import { zone as shownZone } from "./zone.js";

/** Python cannot name an argument `from`. */
const IN_PYTHON = new Map([
  ["from", "start"],
  ["to", "end"],
]);

/** @param {string} text */
const inShell = (text) => (/^[\w./:=-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

/**
 * @param {string} name A source or a series.
 * @param {AbortSignal} signal
 * @param {{ from?: string, to?: string, as_of?: string }} start What the fields begin with.
 */
export function download(name, signal, start = {}) {
  const source = sourceOf(name);
  const series = input("series", {
    value: name === source ? "" : literal(name),
    placeholder: "all",
  });
  const from = input("from", { placeholder: "2026-04-01" });
  const to = input("to", { placeholder: "2026-05-01" });
  const asOf = input("as_of", { value: start.as_of, placeholder: "now" });
  const zone = input("zone", {
    value: shownZone() === "UTC" ? "" : shownZone(),
    placeholder: "UTC",
  });
  const [raw, wide] = [input("raw"), input("wide")];
  const format = select("format", { csv: "CSV", parquet: "Parquet", xlsx: "Excel" });
  const [command, python] = [
    h("pre", { "aria-label": "Command" }),
    h("pre", { "aria-label": "Python" }),
  ];

  /** @returns {[string, string | true][]} */
  const options = () => [
    ["source", source],
    ...[series, from, to, asOf, zone].flatMap((one) => pair(one.name, textIn(one))),
    ...[raw, wide].flatMap((one) => pair(one.name, one.checked || undefined)),
  ];
  const fileName = () =>
    `${name.replace(/[^\p{L}\p{N}_]+/gu, "-").replace(/^-/, "")}.${format.value}`;

  function showCode() {
    const server = location.href.replace(/\/?[?#].*/s, "");
    const flags = options().map(([name, value]) => {
      const flag = flagOf(name);
      // With "=", a value that begins with a dash is not taken for a flag.
      return value === true ? flag : `${flag}=${inShell(value)}`;
    });
    const output = `--output=${inShell(fileName())}`;
    fill(command, `thalweg --db ${inShell(server)} export ${flags.join(" ")} ${output}`);
    const keywords = options().flatMap(([name, value]) => {
      const spelt = value === true ? "True" : JSON.stringify(value);
      return name === "series" ? [] : [`${IN_PYTHON.get(name) ?? name}=${spelt}`];
    });
    if (textIn(series)) keywords.unshift(JSON.stringify(textIn(series)));
    fill(
      python,
      `thalweg.open(${JSON.stringify(server)}).read(${keywords.join(", ")}).to_pandas()`,
    );
  }

  async function save() {
    const query = [...options(), ...pair("format", format.value)];
    const response = await request("GET", "export", query, { signal });
    // The server cuts an export that fails, so a file is saved only once it has all come.
    const file = await response.blob().catch(() => {
      throw new Error("The download was cut short, so nothing was saved.");
    });
    const href = URL.createObjectURL(file);
    h("a", { href, download: fileName() }).click();
    signal.addEventListener("abort", () => URL.revokeObjectURL(href));
  }

  const fields = form(
    "Save the file",
    save,
    field("Series, with * for any text", series),
    field("From", from),
    field("Up to", to),
    field("As of a pass or date", asOf),
    field("Zone", zone),
    field("Format", format),
    checkbox("Without corrections", raw),
    checkbox("A column for each series", wide),
  );
  fields.addEventListener("input", showCode);
  let isPeriodTyped = false;
  for (const end of [from, to]) end.addEventListener("input", () => (isPeriodTyped = true));
  /** @param {{ from?: string, to?: string }} period */
  function setPeriod(period) {
    if (isPeriodTyped) return;
    // Always with an offset, so that it means the same whatever Zone says.
    const spelt = (/** @type {string | undefined} */ time) =>
      time ? instant(time) + (shownZone() === "UTC" ? "Z" : "") : "";
    [from.value, to.value] = [spelt(period.from), spelt(period.to)];
    showCode();
  }
  setPeriod(start);
  const content = [
    fields,
    h("h3", {}, "The same from a terminal, or from Python"),
    h("div", { class: "snippets" }, command, python),
    token.get() && h("p", { class: "muted" }, "Both take your token from THALWEG_TOKEN."),
  ];
  return { content, setPeriod };
}

/**
 * @param {string} name
 * @param {string | true | undefined} value
 * @returns {[string, string | true][]}
 */
const pair = (name, value) => (value === undefined ? [] : [[name, value]]);
