// A password field for each redaction placeholder in a request. It has to be filled in, or dropped.
import { fill, h } from '../core/dom.js';

const PLACEHOLDER = /\[redacted(?::[0-9a-f]{12})?\]/g;
const NAME_BEFORE = /([\w.-]+)"?\s*[:=]\s*"?(?:(\w+) )?$/;
const LONGEST_NAME = 80;

export function createPlaceholders() {
  /** @type {Map<string, ReturnType<typeof createField>>} */
  let fields = new Map();
  const list = h('div', { class: 'stack' });
  const element = h(
    'fieldset',
    { class: 'placeholders box' },
    h('legend', {}, 'These secrets were not stored. What you type is sent, and is not stored either.'),
    list,
  );

  /** @param {Record<string, string>} texts Each part of the request, by its name. */
  function find(texts) {
    const before = fields;
    fields = new Map();
    for (const [place, text] of Object.entries(texts)) {
      for (const { 0: mark, index } of text.matchAll(PLACEHOLDER)) {
        const [, name, scheme] = NAME_BEFORE.exec(text.slice(Math.max(index - LONGEST_NAME, 0), index)) ?? [];
        const label = `${name ?? 'A secret'} in the ${place}${scheme ? `, after “${scheme}”` : ''}`;
        if (!fields.has(mark)) fields.set(mark, before.get(mark) ?? createField(mark, label));
      }
    }
    element.hidden = !fields.size;
    fill(
      list,
      [...fields.values()].map((each) => each.element),
    );
  }

  /** Returns the value for each placeholder, or null if it is dropped. */
  const values = () => Object.fromEntries([...fields].map(([mark, each]) => [mark, each.value()]));
  return { element, find, values };
}

/**
 * @param {string} mark
 * @param {string} label
 */
function createField(mark, label) {
  const input = h('input', {
    type: 'password',
    required: true,
    autocomplete: 'off',
    'aria-label': label,
    placeholder: mark,
  });
  const isDropped = h('input', { type: 'checkbox', 'aria-label': `Drop ${label}` });
  isDropped.onchange = () => (input.disabled = isDropped.checked);
  return {
    element: h('div', { class: 'placeholder' }, h('bdi', {}, label), input, h('label', {}, isDropped, 'Drop')),
    value: () => (isDropped.checked ? null : input.value),
  };
}
