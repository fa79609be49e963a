import { h } from '../core/dom.js';

/**
 * A control with its label above it.
 * @param {string} label
 * @param {HTMLElement} control
 */
export function field(label, control) {
  return h('label', { class: 'field' }, h('span', {}, label), control);
}

/**
 * The box in which the user types headers, with a warning of what can't be kept secret.
 * @param {HTMLElement} control
 */
export function headersField(control) {
  const label =
    'Headers, one on each line. Credentials are not stored, unless the peer repeats one that is a word or a number ' +
    'of under 8 characters, or has under 4.';
  return field(label, control);
}
