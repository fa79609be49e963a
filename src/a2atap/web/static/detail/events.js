// The Events tab: each call and its events, with the gap before each.
import { elapsed, line } from '../components/labels.js';
import { get, latestOnly } from '../core/api.js';
import { h } from '../core/dom.js';
import { createPager } from './pager.js';
import { keyedRows } from './rows.js';

/** @import { Line } from '../components/labels.js' */
/** @import { Subject, View } from './view.js' */
/** @typedef {[key: string, isCall: boolean, gap: number | null, isLongGap: boolean, line: Line]} EventRow */

const ROWS_ON_A_PAGE = 200;

/**
 * @param {Subject} subject
 * @returns {View}
 */
export function createEventsView({ id, summary: { run }, linkOf }) {
  const [list, pager, latest] = [h('div', { class: 'events' }), createPager(ROWS_ON_A_PAGE, refresh), latestOnly()];
  const jump = h('button', { class: 'link', hidden: true, onclick: showLongestGap }, 'Go to the longest gap');
  const drawRows = keyedRows(list, ([key]) => key, drawRow);
  let longest = 0;

  /** @type {View['refresh']} */
  async function refresh() {
    const page = await get('detail/events', { id, run, ...pager.slice() }, latest());
    pager.draw(page.total);
    longest = page.longest;
    jump.hidden = longest === null || page.total < 20;
    return drawRows(page.rows);
  }

  async function showLongestGap() {
    await pager.goTo(longest);
    list.children[longest % ROWS_ON_A_PAGE]?.scrollIntoView({ block: 'center' });
  }

  /** @param {EventRow} row */
  function drawRow([, isCall, gap, isLongGap, labels]) {
    return h(
      'div',
      { class: isCall ? 'of-call' : isLongGap && 'long-gap' },
      h('span', { class: 'gap mono', title: isLongGap && 'A long gap' }, gap !== null && `+${elapsed(gap)}`),
      h('span', { class: 'line' }, line(labels, linkOf)),
    );
  }

  return { element: h('div', {}, jump, list, pager.element), refresh };
}
