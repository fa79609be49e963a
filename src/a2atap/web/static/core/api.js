// How the views get their data. The live page gets it from the server, and the HTML export from inside itself.

/** @typedef {Record<string, string | number | boolean | null | undefined>} Query */
/**
 * @typedef {object} Backend
 * @property {boolean} isLive False if the data can't change, and nothing can be sent.
 * @property {(path: string, query: Query, signal?: AbortSignal) => Promise<any>} get
 */

/** An error whose message is meant for the user. */
export class ApiError extends Error {}

/** The server could not be reached, or no longer takes the token. The page has one banner for that. */
export class Disconnected extends ApiError {}

/** @type {Backend} */
let backend;

/** @param {Backend} chosen */
export function useBackend(chosen) {
  backend = chosen;
}

export function isLive() {
  return backend.isLive;
}

/**
 * @param {string} path What follows /api/.
 * @param {Query} [query]
 * @param {AbortSignal} [signal]
 */
export function get(path, query = {}, signal) {
  return backend.get(path, query, signal);
}

/**
 * Runs `step` again and again, one at a time, until `signal` aborts. It pauses while the tab is hidden, and carries on
 * through a lost connection. Where the data can't change, it runs `step` once.
 * @param {() => Promise<unknown>} step
 * @param {number} pause Milliseconds between two steps.
 * @param {AbortSignal} [signal]
 */
export async function poll(step, pause, signal) {
  do {
    try {
      await step();
    } catch (error) {
      if (!(error instanceof Disconnected || signal?.aborted)) throw error;
    }
    await new Promise((resolve) => setTimeout(() => requestAnimationFrame(resolve), pause));
  } while (isLive() && !signal?.aborted);
}

/**
 * Returns a function that gives a new signal each time, and aborts the one before. A slow answer to an old request
 * then can't replace the answer to a newer one.
 */
export function latestOnly() {
  let controller = new AbortController();
  return () => {
    controller.abort();
    controller = new AbortController();
    return controller.signal;
  };
}

/** @param {unknown} error */
export function isAbort(error) {
  return error instanceof DOMException && error.name === 'AbortError';
}
