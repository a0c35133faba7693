// @ts-check
// Server-sent events by `fetch`, since an `EventSource` cannot send a token.

import { raise, request, unreachable } from "./api.js";

/** The server says something every 15 seconds. */
const SILENCE_MS = 20_000;

/**
 * Yields the data of each event. It ends only by throwing.
 * @param {string} path
 * @param {import("./address.js").Query} query
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<any, never>}
 */
export async function* events(path, query, signal) {
  const { body } = await request("GET", path, query, { signal });
  const reader = /** @type {ReadableStream} */ (body)
    .pipeThrough(new TextDecoderStream())
    .getReader();
  for (let rest = ""; ;) {
    const timer = setTimeout(() => reader.cancel(), SILENCE_MS);
    const { value } = await reader.read().catch(() => ({ value: undefined }));
    clearTimeout(timer);
    if (value === undefined) throw unreachable("The connection was lost.");
    const frames = (rest + value).split("\n\n");
    rest = frames.pop() ?? "";
    for (const frame of frames) {
      const lines = frame.split("\n");
      const data = lines.find((line) => line.startsWith("data:"))?.slice("data:".length);
      if (data === undefined) continue;
      if (lines.includes("event: problem")) throw raise(JSON.parse(data));
      yield JSON.parse(data);
    }
  }
}
