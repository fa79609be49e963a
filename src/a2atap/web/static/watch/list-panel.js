// What the tree and the tables have in common: a list that follows the URL's run, filter and selected row.
import { pluralize } from '../components/labels.js';
import { loadingState } from '../components/notices.js';
import { createVirtualList } from '../components/virtual-list.js';
import { ApiError } from '../core/api.js';
import { fill, h } from '../core/dom.js';
import { noMatches, noRows } from './empty.js';
import { getPosition, getRows } from './rows.js';

/** @import { Child } from '../core/dom.js' */
/** @import { SelectRow, WatchView } from './panel.js' */
/** @import { ListSlice, Position } from './rows.js' */

/**
 * @template {{id: string}} Row
 * @param {object} options
 * @param {string} options.name The list's name in the URL.
 * @param {string} options.noun What it lists, in the plural.
 * @param {SelectRow} options.select
 * @param {HTMLElement} options.heading
 * @param {(visible: Row[], slice: ListSlice<Row>) => void} options.beforeDraw
 * @param {(row: Row, selected: Position | null) => Child} options.draw
 * @param {Child} [options.footer]
 */
export function createListPanel({ name, noun, select, heading, beforeDraw, draw, footer }) {
  const [notice, count] = [h('div', { class: 'notice' }, loadingState()), h('span', { class: 'count' })];
  /** @type {WatchView} */
  let view = { run: 0, isLive: false, filter: '', row: null };
  /** @type {ListSlice<Row>} */
  let latest = { total: 0, rows: [], headings: [], legend: [] };
  /** @type {Position | null} */
  let selected = null;
  let [isLocating, shownNotice] = [false, ''];
  const query = () => ({ run: view.run, view: name, q: view.filter });

  const list = createVirtualList({
    label: noun,
    heading,
    async load(first, size, signal) {
      latest = await getRows(query(), first, size, signal);
      describe();
      return latest;
    },
    idOf: (row) => row.id,
    beforeDraw: (visible) => beforeDraw(visible, latest),
    draw: (row) => draw(row, selected?.id === row.id ? selected : null),
    onChoose(row, { byKey }) {
      selected = null;
      select(row.id, { replace: byKey });
    },
  });

  function describe() {
    const { total, is_working } = latest;
    const counted = view.filter ? pluralize(total, 'matching row') : pluralize(total, 'row');
    fill(count, is_working ? [h('i', { class: 'spinner' }), ` ${counted} so far`] : counted);
    notice.hidden = total > 0;
    const wanted = JSON.stringify([is_working, view.filter, view.isLive]);
    if (total || wanted === shownNotice) return;
    shownNotice = wanted;
    fill(notice, is_working ? loadingState('Searching the run…') : view.filter ? noMatches() : noRows(noun, view));
  }

  /** @returns {Promise<void>} */
  async function locate() {
    const asked = view;
    const isRow = asked.row && !asked.row.startsWith('agent:');
    const found = await (isRow ? getPosition(query(), asked.row ?? '').catch(notFound) : null);
    if (asked !== view) return;
    selected = found?.value ?? null;
    isLocating = !selected && Boolean(found?.is_working);
    if (isLocating && !asked.filter) return locate(); // each request reads further into the run
    await list.select(selected?.id ?? null, selected?.index);
  }

  return {
    element: h('div', { class: `list-panel pane ${name}` }, list.element, notice, h('footer', {}, count, footer)),
    redraw: list.redraw,
    move: list.move,
    /** @param {WatchView} wanted */
    async show(wanted) {
      const before = view;
      view = wanted;
      const isOtherList = wanted.run !== before.run || wanted.filter !== before.filter;
      if (isOtherList) await list.reset({ follow: wanted.isLive && !wanted.row });
      isLocating = false;
      if (isOtherList || wanted.row !== list.chosenId) await locate();
    },
    async refresh() {
      await list.refresh();
      if (isLocating) await locate();
    },
    isBehind: () => isLocating || Boolean(latest.is_behind),
  };
}

/**
 * The detail pane says that a row doesn't exist, so the list only leaves it unselected.
 * @param {unknown} error
 */
function notFound(error) {
  if (error instanceof ApiError) return null;
  throw error;
}
