// @ts-check
// The calls about one source that several views make.

import { get, post } from "./api.js";
import { literal } from "./grants.js";

/** @param {string} name @param {AbortSignal} signal @returns {Promise<Api.Source | null>} */
export async function findSource(name, signal) {
  const [found] = await get("sources", { pattern: literal(name) }, signal);
  return found ?? null;
}

/**
 * @param {string} source
 * @param {object | string} operation
 * @param {import("./proposal.js").How} [how]
 * @returns {Promise<Api.Report>}
 */
export const amend = (source, operation, how) =>
  post("amendments", {}, { source, operation, ...how });
