// Chooses the interface to call: one of the card's, or a binding and a version that the user forces.
import { fill, h } from '../core/dom.js';
import { field } from './field.js';

/** @typedef {{name: string, url: string, why_not: string | null, needs_consent: boolean}} Interface */

const FORCED = Object.entries({ jsonrpc: 'JSONRPC', rest: 'HTTP+JSON', grpc: 'GRPC' }).flatMap(([binding, name]) =>
  ['1.0', '0.3'].map((version) => ({ binding, version, name: `${name} ${version}, forced` })),
);

export function createInterfaceChooser() {
  /** @type {Interface[]} */
  let offered = [];
  const select = h('select', { 'aria-label': 'Interface', onchange: explain });
  const isAllowed = h('input', { type: 'checkbox' });
  const url = h('input', { class: 'mono', autocomplete: 'off', placeholder: "The card's, or else the peer's" });
  const below = h('div', { class: 'stack' });

  function explain() {
    const chosen = offered[select.selectedIndex];
    isAllowed.checked = false;
    if (!chosen) return fill(below, field('URL to call', url));
    fill(
      below,
      h('bdi', { class: 'mono faint' }, chosen.url),
      chosen.why_not && h('span', { class: 'warning' }, `This interface is not called: ${chosen.why_not}.`),
      chosen.needs_consent && h('label', {}, isAllowed, 'Call it anyway, with my headers'),
    );
  }

  /** @param {Interface[]} interfaces The choice stays if they are the same as before. */
  function offer(interfaces) {
    if (select.length && JSON.stringify(interfaces) === JSON.stringify(offered)) return;
    offered = interfaces;
    /** @param {{name: string}[]} some */
    const options = (some) => some.map(({ name }) => h('option', {}, name));
    fill(
      select,
      offered.length > 0 && h('optgroup', { label: 'On the card' }, options(offered)),
      h('optgroup', { label: 'Whatever the card says' }, options(FORCED)),
    );
    select.selectedIndex = Math.max(
      offered.findIndex(({ why_not }) => !why_not),
      0,
    );
    explain();
  }

  function choice() {
    const index = select.selectedIndex;
    if (index < offered.length) return { index, is_allowed: isAllowed.checked };
    const { binding, version } = FORCED[index - offered.length];
    return { binding, version, url: url.value };
  }

  function clear() {
    fill(select);
    url.value = '';
  }

  return { element: h('div', { class: 'stack' }, field('Interface', select), below), offer, choice, clear };
}
