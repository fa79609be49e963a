// The findings on a document. Each is a button that goes to its line.
import { pill } from '../components/labels.js';
import { sentence } from '../components/notices.js';
import { h } from '../core/dom.js';

/**
 * From `describe_at_line` of the view model.
 * @typedef {{line: number, status: import('../components/labels.js').Label, rule: string, message: string,
 *   fix: string}} LineFinding
 */

/**
 * The list is one stop for the Tab key, and the arrow keys move within it.
 * @param {LineFinding[]} findings
 * @param {(line: number) => void} goTo
 */
export function lineFindingsView(findings, goTo) {
  /** @type {HTMLButtonElement[]} */
  const buttons = findings.map(({ line, status, rule, message, fix }, index) =>
    h(
      'button',
      {
        class: 'finding box',
        tabindex: index ? -1 : 0,
        onclick: () => goTo(line),
        onfocus: () => buttons.forEach((button, each) => (button.tabIndex = each === index ? 0 : -1)),
        onkeydown: (event) => {
          const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
          if (!step) return;
          event.preventDefault();
          buttons[index + step]?.focus();
        },
      },
      h(
        'span',
        { class: 'row' },
        pill(status),
        h('code', { class: 'strong grow' }, rule),
        h('span', { class: 'id' }, `Line ${line}`),
      ),
      h('span', {}, sentence(message)),
      fix && h('span', { class: 'faint' }, fix),
    ),
  );
  return (
    buttons.length > 0 && h('div', { class: 'line-findings stack', role: 'group', 'aria-label': 'Findings' }, buttons)
  );
}
