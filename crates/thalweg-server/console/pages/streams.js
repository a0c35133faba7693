// @ts-check
// The log's streams, and how far behind each consumer is.

import { get } from "../api.js";
import { h } from "../dom.js";
import { count } from "../format.js";
import { panel } from "../panel.js";
import { table } from "../table.js";
import { badge, code, empty, figure, heading, link, muted } from "../widgets.js";

/** @param {Visit} visit */
export function streamsPage({ signal }) {
  return [
    heading("Streams", "The log's events by name, and the consumers that keep a place in them."),
    panel(signal, {
      title: "Consumers",
      isLive: true,
      load: (signal) => get("consumers", {}, signal),
      show: consumerTable,
    }).element,
    panel(signal, {
      title: "Streams",
      isLive: true,
      load: (signal) => get("streams", {}, signal),
      show: streamTable,
    }).element,
  ];
}

/** @param {Api.Consumer[]} consumers */
function consumerTable(consumers) {
  if (consumers.length === 0)
    return empty(
      "No consumers",
      "A reader that stores its place appears here, with how many events it has yet to read.",
    );
  const max = consumers.reduce((most, { lag }) => Math.max(most, lag), 1);
  return table("Consumers", consumers, [
    [
      "Consumer",
      ({ name, pinned, missed }) => [
        name,
        pinned && [" ", badge("pinned")],
        missed > 0 && [" ", badge(`missed ${count(missed)} to a trim`, "bad")],
      ],
    ],
    ["Reads", ({ pattern }) => code(pattern)],
    ["At offset", ({ cursor }) => String(cursor.offset), "number"],
    [
      "Lag in events",
      ({ lag }) =>
        lag
          ? [h("progress", { max, value: lag, "aria-hidden": "true" }), figure(lag, "warn")]
          : badge("caught up", "good"),
      "number",
    ],
  ]);
}

/** @param {Api.Stream[]} streams */
function streamTable(streams) {
  if (streams.length === 0)
    return empty("No streams yet", "Ingest a file, or run ", code("thalweg publish"), ".");
  return table("Streams", streams, [
    ["Stream", ({ name }) => link("stream", name)],
    ["Events kept", ({ events }) => count(events), "number"],
    ["First offset", ({ first }) => (first ? String(first) : muted("none kept")), "number"],
    ["Last offset", ({ last }) => String(last), "number"],
    ["Trimmed through", ({ floor }) => (floor ? String(floor) : muted("never")), "number"],
  ]);
}
