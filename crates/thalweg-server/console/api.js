// @ts-check
// Calls to the server, and the token that they carry.

import { search } from "./address.js";

/** @typedef {import("./address.js").Query} Query */

// Servers that are mounted side by side share an origin, and must not be sent each other's tokens.
const TOKEN = `thalweg token ${location.pathname}`;

export const token = {
  get: () => sessionStorage.getItem(TOKEN),
  /** @param {string} secret */
  set: (secret) => sessionStorage.setItem(TOKEN, secret),
  forget: () => sessionStorage.removeItem(TOKEN),
};

/** What the server said was wrong. Its status is 0 if the server said nothing. */
export class Problem extends Error {
  /** @param {Api.Problem} problem */
  constructor({ status, code, detail }) {
    super(detail);
    this.status = status;
    this.code = code;
  }
}

/** @param {string} detail */
export const unreachable = (detail) => new Problem({ status: 0, code: "unreachable", detail });

/**
 * The error to throw for a problem. A 401 also fires `unauthorized` on the window.
 * @param {Api.Problem} problem
 */
export function raise(problem) {
  if (problem.status === 401)
    dispatchEvent(new CustomEvent("unauthorized", { detail: problem.detail }));
  return new Problem(problem);
}

/**
 * A successful response. Anything else is thrown.
 * @param {string} method
 * @param {string} path Under `v1/`.
 * @param {Query} query
 * @param {{ body?: object, signal?: AbortSignal }} options
 *   A body that is no `Blob` is sent as JSON.
 */
export async function request(method, path, query, { body, signal } = {}) {
  const headers = new Headers();
  const secret = token.get();
  if (secret) headers.set("authorization", `Bearer ${secret}`);
  if (body)
    headers.set(
      "content-type",
      body instanceof Blob ? "application/octet-stream" : "application/json",
    );
  const sent = {
    method,
    headers,
    signal,
    body: body instanceof Blob ? body : JSON.stringify(body),
  };
  const response = await fetch(`v1/${path}${search(query)}`, sent).catch((error) => {
    if (signal?.aborted) throw error;
    throw unreachable(
      method === "GET"
        ? "The server cannot be reached."
        : "No answer came, so this may or may not have been done.",
    );
  });
  if (response.ok) return response;
  // A proxy's error need not be JSON.
  const { status } = response;
  const said = await response.json().catch(() => null);
  throw raise({
    status,
    code: said?.code ?? "unknown",
    detail: said?.detail ?? `The server answered with status ${status}.`,
  });
}

/** @param {string} path @param {Query} query @param {AbortSignal} signal @returns {Promise<any>} */
export async function get(path, query, signal) {
  return (await request("GET", path, query, { signal })).json();
}

/**
 * A write, which leaving the page does not abort.
 * @param {string} path
 * @param {Query} query
 * @param {object} [body]
 * @returns {Promise<any>}
 */
export async function post(path, query, body) {
  const response = await request("POST", path, query, { body });
  return response.status === 204 ? undefined : response.json();
}
