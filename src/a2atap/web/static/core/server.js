// Requests to the live page's server. The token stays in the page's URL, so nothing has to store it.
import { ApiError, Disconnected, isAbort, useBackend } from './api.js';

const TOKEN = new URLSearchParams(location.search).get('token') ?? '';
const STOPPED = 'The connection to a2atap was lost. If you have started it again, open the new link that it printed.';

export function connectToServer() {
  useBackend({
    isLive: true,
    async get(path, query, signal) {
      const given = Object.entries(query).flatMap(([name, value]) =>
        (value ?? '') === '' ? [] : [[name, `${value}`]],
      );
      return (await request(`${path}?${new URLSearchParams(given)}`, { signal })).json();
    },
  });
}

/**
 * @param {string} path What follows /api/.
 * @param {object} [body]
 * @param {AbortSignal} [signal]
 * @returns {Promise<any>}
 */
export async function post(path, body = {}, signal) {
  return (await request(path, { method: 'POST', body: JSON.stringify(body), signal })).json();
}

/**
 * Posts to an endpoint that answers with lines of JSON, and yields each. Aborting stops the server's work too.
 * @param {string} path
 * @param {object} body
 * @param {AbortSignal} [signal]
 * @returns {AsyncGenerator<any>}
 */
export async function* stream(path, body, signal) {
  const response = await request(path, { method: 'POST', body: JSON.stringify(body), signal });
  const reader = /** @type {ReadableStream} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = '';
  for (let read; !(read = await reader.read().catch(disconnected)).done;) {
    const lines = read.value.split('\n');
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? '';
    for (const line of lines) {
      const value = JSON.parse(line);
      if (line.startsWith('{"error":')) throw new ApiError(value.error);
      yield value;
    }
  }
}

/**
 * @param {string} target
 * @param {RequestInit} init
 */
async function request(target, init) {
  const headers = { Authorization: `Bearer ${TOKEN}`, 'Content-Type': 'application/json' };
  const response = await fetch(`api/${target}`, { ...init, headers }).catch(disconnected);
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: `the server answered HTTP ${response.status}.` }));
  throw response.status === 401 ? new Disconnected(error) : new ApiError(error);
}

/**
 * @param {unknown} error
 * @returns {never}
 */
function disconnected(error) {
  throw isAbort(error) ? error : new Disconnected(STOPPED);
}
