// Draws the view model's labels, and formats numbers as the terminal does.
import { h } from '../core/dom.js';

/** @typedef {[text: string, tone: string]} Label */
/** @typedef {Label[]} Line */

/**
 * @param {Line} labels
 * @param {(id: string) => string | undefined} [linkOf] Gives the URL that an id, such as c12, leads to.
 */
export function line(labels, linkOf) {
  return labels.map(([text, tone]) => {
    const href = tone === 'id' && linkOf?.(text);
    return href ? h('a', { class: tone, href }, text) : h('bdi', { class: tone || null }, text);
  });
}

/** @param {Label} label */
export function pill([text, tone]) {
  return h('bdi', { class: `pill ${tone}` }, text);
}

/** @param {number} seconds */
export function elapsed(seconds) {
  if (seconds < 0.01 && seconds > 0) return `${+(seconds * 1000).toFixed(1)}ms`;
  if (seconds < 1) return `${Math.round(seconds * 1000)}ms`;
  if (seconds < 60) return `${+seconds.toFixed(2)}s`;
  const whole = Math.round(seconds);
  return `${Math.floor(whole / 60)}m${String(whole % 60).padStart(2, '0')}s`;
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function pluralize(count, noun) {
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
}
