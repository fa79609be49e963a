// The first tab: the conversation with its artifacts, or what another kind of row has in their place.
import { cardView } from '../components/card.js';
import { line, pluralize } from '../components/labels.js';
import { emptyState } from '../components/notices.js';
import { partView } from '../components/content/parts.js';
import { get, isLive, latestOnly } from '../core/api.js';
import { h } from '../core/dom.js';
import { createPager } from './pager.js';
import { keyedRows } from './rows.js';
import { headerList } from './view.js';

/** @import { Line } from '../components/labels.js' */
/** @import { Part } from '../components/content/parts.js' */
/** @import { Subject, View } from './view.js' */
/**
 * @typedef {{type: 'table', headings: string[], rows: Line[][]}} Table
 * @typedef {Part | Table | {type: 'short-table', table: Table} | {type: 'heading', title: string}
 *   | {type: 'paragraph', line: Line} | {type: 'headers', pairs: [string, string][]}
 *   | {type: 'unread', events_read: number} | {type: 'card', card: import('../components/card.js').Card}} Block
 * @typedef {[key: string, block: Block, sender: string | null, caption: Line]} ContentRow
 */

const ROWS_ON_A_PAGE = 60;

/**
 * @param {Subject} subject
 * @returns {View}
 */
export function createContentView({ id, summary: { run }, linkOf }) {
  const [list, pager, latest] = [h('div', { class: 'content' }), createPager(ROWS_ON_A_PAGE, refresh), latestOnly()];
  const empty = h('div', { hidden: true }, emptyState('No messages or artifacts'));
  const drawRows = keyedRows(list, ([key]) => key, drawRow);
  /** @type {true | undefined} */
  let readAll;

  /** @type {View['refresh']} */
  async function refresh() {
    const page = await get('detail/content', { id, run, read_all: readAll, ...pager.slice() }, latest());
    pager.draw(page.total);
    empty.hidden = page.total > 0;
    return drawRows(page.rows);
  }

  /**
   * @param {ContentRow} row
   * @param {HTMLElement} [old]
   */
  function drawRow([key, block, sender, caption], old) {
    const loadWhole = isLive() ? () => get('detail/block', { id, run, key, read_all: readAll }) : undefined;
    const speaker = caption.length > 0 && h('div', { class: 'speaker' }, line(caption, linkOf));
    const element = h('div', { class: sender && `from-${sender}` }, speaker, drawBlock(block, loadWhole));
    // A text that is still streaming keeps showing its source.
    if (old?.querySelector('.source[aria-pressed=true]')) element.querySelector('button')?.click();
    return element;
  }

  /**
   * @param {Block} block
   * @param {() => Promise<any>} [loadWhole]
   * @returns {HTMLElement}
   */
  function drawBlock(block, loadWhole) {
    switch (block.type) {
      case 'heading':
        return h('h3', {}, block.title);
      case 'paragraph':
        return h('div', { class: 'line' }, line(block.line, linkOf));
      case 'headers':
        return headerList(block.pairs);
      case 'card':
        return h('div', { class: 'box' }, cardView(block.card));
      case 'table':
        return tableView(block, linkOf);
      case 'short-table': {
        const onclick = async () => element.replaceWith(tableView(await loadWhole?.(), linkOf));
        const rest = loadWhole ? h('button', { class: 'link', onclick }, 'Show every row') : 'There are more rows.';
        /** @type {HTMLElement} */
        const element = h('div', {}, tableView(block.table, linkOf), rest);
        return element;
      }
      case 'unread': {
        const read = `Only the first ${pluralize(block.events_read, 'event')} were read, so there may be more to this. `;
        const button = isLive() && h('button', { class: 'link', onclick: readTheRest }, 'Read them all');
        return h('div', { class: 'box warning' }, read, button);
      }
      default:
        return partView(block, loadWhole);
    }
  }

  /** @param {Event} event */
  function readTheRest(event) {
    /** @type {HTMLElement} */ (event.target).append(' ', h('i', { class: 'spinner' }));
    readAll = true;
    return refresh();
  }

  return { element: h('div', {}, list, empty, pager.element), refresh };
}

/**
 * @param {Table} table
 * @param {(id: string) => string} linkOf
 */
function tableView({ headings, rows }, linkOf) {
  if (!rows.length) return h('div', { class: 'faint' }, 'None.');
  const head = headings.map((heading) => h('th', {}, heading));
  const body = rows.map((row) => row.map((cell) => h('td', {}, line(cell, linkOf))));
  const lines = [head, ...body].map((cells) => h('tr', {}, cells));
  return h('div', { class: 'wide' }, h('table', {}, lines));
}
