// The lists of calls and of tasks.
import { line } from '../components/labels.js';
import { fill, h } from '../core/dom.js';
import { createListPanel } from './list-panel.js';

/** @typedef {{id: string, cells: import('../components/labels.js').Line[]}} TableRow */

/**
 * @param {'calls' | 'tasks'} name
 * @returns {import('./panel.js').CreatePanel}
 */
export function tablePanel(name) {
  return (select) => {
    const heading = h('div', { class: 'columns' });
    return createListPanel({
      name,
      noun: name,
      select,
      heading,
      beforeDraw: (_, { headings }) =>
        fill(
          heading,
          headings.map((title) => h('span', {}, title)),
        ),
      /** @param {TableRow} row */
      draw: ({ cells }) =>
        h(
          'div',
          { class: 'columns' },
          cells.map((cell) => h('span', { title: cell.map(([text]) => text).join('') }, line(cell))),
        ),
    });
  };
}
