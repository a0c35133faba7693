// @ts-check
// Work that stops when it is no longer wanted.

/**
 * Waits that long, or until `signal` fires.
 * @param {number} ms
 * @param {AbortSignal} signal
 * @returns {Promise<void>}
 */
export function pause(ms, signal) {
  return new Promise((resolve) => {
    const end = () => {
      clearTimeout(timer);
      signal.removeEventListener("abort", end);
      resolve();
    };
    const timer = setTimeout(end, signal.aborted ? 0 : ms);
    signal.addEventListener("abort", end);
  });
}

/**
 * A function that gives a fresh signal and aborts the one before. `outer` aborts them all.
 * @param {AbortSignal} outer
 */
export function latestOnly(outer) {
  let current = new AbortController();
  outer.addEventListener("abort", () => current.abort());
  return () => {
    current.abort();
    if (!outer.aborted) current = new AbortController();
    return current.signal;
  };
}
