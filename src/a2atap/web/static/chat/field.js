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
    'Headers, one on each line. Credentials are not stored. A very short one, such as "secret" or "1234", may be ' +
    'stored if the peer repeats it.';
  return field(label, control);
}
