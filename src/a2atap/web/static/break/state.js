// What the tap holds, and its breakpoints. It is polled on every page, for the count in the header.
import { get, poll } from '../core/api.js';
import { fill, h } from '../core/dom.js';
import { linkTo } from '../core/router.js';

/**
 * @typedef {object} HeldItem
 * @property {number} id
 * @property {number | null} event Which event of the reply it is. Null for a request.
 * @property {number} at
 * @property {string} peer
 * @property {string} method
 * @property {string} text
 */
/** @typedef {{id: number, text: string, is_on: boolean}} Breakpoint */
/** @typedef {{tap: 'none' | 'running' | 'ended', held: HeldItem[], breakpoints: Breakpoint[], peers: string[]}} State */

const PAUSE = 500;
const polling = new AbortController();
/** @type {Set<(state: State) => void>} */
const listeners = new Set();
/** @type {State | undefined} */
let latest;
let asked = 0;

/** @param {(state: State) => void} listener Called once the state is known, and whenever it changes. */
export function onBreakState(listener) {
  listeners.add(listener);
  if (latest) listener(latest);
}

export async function refreshBreakState() {
  const turn = ++asked;
  /** @type {State} */
  const state = await get('break');
  if (turn !== asked || JSON.stringify(state) === JSON.stringify(latest)) return;
  latest = state;
  if (state.tap !== 'running') polling.abort();
  for (const listener of listeners) listener(state);
}

export function createHeldBadge() {
  const badge = h('span', { class: 'held-count', 'aria-live': 'polite' });
  onBreakState(({ held }) => fill(badge, held.length > 0 && `${held.length} held`));
  poll(refreshBreakState, PAUSE, polling.signal);
  return badge;
}

/** Says what is held, since a held request is not in the recording yet, and its client just waits. */
export function createHeldNotice() {
  const notice = h('div', { class: 'held-notice' });
  onBreakState(({ held: [first, ...others] }) => {
    if (!first) return fill(notice);
    const what = [
      h('bdi', { class: 'strong' }, first.peer),
      ' ',
      h('bdi', {}, first.method),
      ' ',
      h('bdi', {}, first.text),
    ];
    fill(
      notice,
      h('span', { class: 'ellipsis' }, `A breakpoint holds a ${first.event ? 'reply from' : 'request to'} `, what),
      others.length > 0 && h('span', {}, `and ${others.length} more`),
      h('a', { href: linkTo('break', { item: first.id }) }, 'Open it'),
    );
  });
  return notice;
}

/** @param {HeldItem} item */
export function stageOf({ event }) {
  return event ? `reply, event ${event}` : 'request';
}
