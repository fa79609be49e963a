// The server's status, which is asked for once a second and shared by the views.
import { Disconnected, get, poll } from './api.js';

/** @typedef {{run: number, peers: Record<string, string>, proxy: string | null}} RunningTap */
/** @typedef {{title: string, run: number | null, tap: RunningTap | null, lost?: string}} Status */

const PAUSE = 1000;
/** @type {Status} */
let latest = { title: '', run: null, tap: null };
/** @type {Set<(status: Status) => void>} */
const listeners = new Set();

export function currentStatus() {
  return latest;
}

/**
 * Calls `listener` now, and whenever the status changes. `lost` says why the server can't be reached.
 * @param {(status: Status) => void} listener
 */
export function onStatus(listener) {
  listeners.add(listener);
  listener(latest);
}

/** Resolves once the first status is known. */
export function watchStatus() {
  return new Promise((resolve) => poll(() => refresh().then(resolve), PAUSE));
}

async function refresh() {
  const status = await get('status').catch((error) => {
    if (error instanceof Disconnected) return { ...latest, lost: error.message };
    throw error;
  });
  if (JSON.stringify(status) === JSON.stringify(latest)) return;
  latest = status;
  for (const listener of listeners) listener(latest);
}
