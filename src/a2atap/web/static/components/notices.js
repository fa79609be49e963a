// What a view shows when it has no content, and short messages that go away by themselves.
import { ApiError, isAbort } from '../core/api.js';
import { fill, h } from '../core/dom.js';

/** @import { Child } from '../core/dom.js' */

const TOAST_MILLISECONDS = 6000;
const toasts = h('div', { class: 'toasts', role: 'status', popover: 'manual' });

/**
 * The server's errors start in lower case, since the terminal puts "a2atap:" before them.
 * @param {string} message
 */
export function sentence(message) {
  return /^[a-z]+ /.test(message) ? message[0].toUpperCase() + message.slice(1) : message;
}

/**
 * @param {string} title
 * @param {...Child} advice What the user can do next.
 */
export function emptyState(title, ...advice) {
  return h('div', { class: 'state' }, h('h3', {}, title), advice);
}

export function loadingState(text = 'Loading…') {
  return h('div', { class: 'state loading', role: 'status' }, h('i', { class: 'spinner' }), text);
}

/** @param {string} message */
export function errorBox(message) {
  return h('div', { class: 'error-box', role: 'alert' }, sentence(message));
}

/**
 * Fills `holder` with what `draw` returns, or with the server's error. Old content stays until then, dimmed if slow.
 * @param {HTMLElement} holder
 * @param {() => Promise<Child>} draw
 */
export async function load(holder, draw) {
  if (!holder.firstChild) fill(holder, loadingState());
  holder.ariaBusy = 'true';
  try {
    fill(holder, await draw());
  } catch (error) {
    if (isAbort(error)) return;
    if (!(error instanceof ApiError)) throw error;
    fill(holder, errorBox(error.message));
  }
  holder.ariaBusy = null;
}

/**
 * @param {string} message
 * @param {'' | 'bad'} [tone]
 */
export function toast(message, tone = '') {
  const element = h('div', { class: `toast ${tone}` }, sentence(message));
  document.body.append(toasts); // which also closes it, so that it opens again above any dialog
  toasts.append(element);
  toasts.showPopover();
  setTimeout(() => element.remove(), TOAST_MILLISECONDS);
}
