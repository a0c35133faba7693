// @ts-check
// The options of `thalweg ingest`, typed as on the command line, which is how errors name them.

/**
 * The query for such text as `--zone Europe/Berlin --time-format "%d/%m/%Y %H:%M"`.
 * @param {string} text
 */
export function parseOptions(text) {
  const quoted = /"([^"]*)"|'([^']*)'/g;
  if (/["']/.test(text.replace(quoted, "")))
    throw new Error("The options have a quote that is not closed.");
  const words = (text.match(/(?:"[^"]*"|'[^']*'|[^\s"'])+/g) ?? []).map((word) =>
    word.replace(quoted, "$1$2"),
  );
  const query = new URLSearchParams();
  for (let word; (word = words.shift()) !== undefined;) {
    const [, name, attached] = /^--([a-z][a-z_-]*)(?:=(.*))?$/s.exec(word) ?? [];
    if (!name) throw new Error(`"${word}" is not an option. Write each as --name value.`);
    const value = attached ?? (name === "forget-options" ? "true" : words.shift());
    if (value === undefined) throw new Error(`--${name} needs a value.`);
    query.append(name.replaceAll("-", "_"), value);
  }
  return query;
}
