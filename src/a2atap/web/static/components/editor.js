// A text area for JSON or YAML, with line numbers that can be marked.
import { fill, h } from '../core/dom.js';

/** @typedef {{line: number, tone: string, message: string}} Mark */

/**
 * @param {string} label
 * @param {{placeholder?: string, onInput?: () => unknown, onSubmit?: () => unknown}} [options] Ctrl-Enter submits.
 */
export function createEditor(label, { placeholder, onInput, onSubmit } = {}) {
  const [numbers, marks] = [h('div', { class: 'numbers' }), h('div', { class: 'marks' })];
  const lines = h('div', { class: 'lines', 'aria-hidden': 'true' }, numbers, marks);
  const area = h('textarea', {
    'aria-label': label,
    placeholder,
    wrap: 'off',
    spellcheck: 'false',
    autocomplete: 'off',
  });
  const element = h('div', { class: 'editor' }, lines, area);

  function renumber() {
    numbers.textContent = area.value
      .split('\n')
      .map((_, index) => index + 1)
      .join('\n');
    fill(marks);
  }

  area.oninput = () => {
    renumber();
    onInput?.();
  };
  area.onscroll = () => (lines.style.translate = `0 ${-area.scrollTop}px`);
  area.onkeydown = (event) => {
    if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) onSubmit?.();
  };
  renumber();

  return {
    element,
    focus: () => area.focus(),
    get text() {
      return area.value;
    },
    set text(value) {
      area.value = value;
      renumber();
    },
    /** @param {Mark[]} found Shown until the text changes. Where two share a line, the first shows. */
    mark(found) {
      const rows = found.map(({ line, tone, message }) =>
        h('i', { class: tone, title: message, style: { '--line': line } }),
      );
      fill(marks, rows.reverse());
    },
    /** @param {number} line Counted from 1. */
    goTo(line) {
      const all = area.value.split('\n');
      const start = all.slice(0, line - 1).reduce((sum, text) => sum + text.length + 1, 0);
      area.focus();
      area.setSelectionRange(start, start + (all[line - 1]?.length ?? 0));
      area.scrollTop = (line - 1) * parseFloat(getComputedStyle(area).lineHeight) - area.clientHeight / 3;
    },
  };
}
