// Buttons that move through a long list a page at a time. They are hidden while everything fits on one page.
import { h } from '../core/dom.js';

/**
 * @param {number} count The rows on a page.
 * @param {() => unknown} onMove
 */
export function createPager(count, onMove) {
  let [first, total] = [0, 0];
  /** @param {number} index */
  function goTo(index) {
    first = Math.max(0, Math.floor(Math.min(index, total - 1) / count) * count);
    element.closest('.scroll')?.scrollTo(0, 0);
    return onMove();
  }
  /** @type {(name: string, mark: string, index: () => number) => HTMLButtonElement} */
  const button = (name, mark, index) =>
    h('button', { class: 'icon', 'aria-label': name, title: name, onclick: () => goTo(index()) }, mark);
  const back = [button('First page', '«', () => 0), button('Previous page', '‹', () => first - count)];
  const forward = [button('Next page', '›', () => first + count), button('Last page', '»', () => total)];
  const position = h('span', { class: 'faint' });
  const element = h('div', { class: 'pager', hidden: true }, back, position, forward);
  return {
    element,
    goTo,
    slice: () => ({ first, count }),
    /** @param {number} rows How many there are in all. */
    draw(rows) {
      total = rows;
      element.hidden = total <= count && !first;
      const [from, to, all] = [first + 1, Math.min(first + count, total), total].map((n) => n.toLocaleString('en'));
      position.textContent = `${from}–${to} of ${all}`;
      for (const each of back) each.ariaDisabled = `${!first}`;
      for (const each of forward) each.ariaDisabled = `${first + count >= total}`;
    },
  };
}
