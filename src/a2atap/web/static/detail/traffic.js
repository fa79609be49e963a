// The JSON, Raw and Original tabs, which are three views of one call's HTTP messages.
import { download } from '../components/files.js';
import { bytesOf } from '../components/content/text.js';
import { get, isLive, latestOnly } from '../core/api.js';
import { fill, h } from '../core/dom.js';
import { createPager } from './pager.js';
import { pieceView } from './pieces.js';
import { keyedRows } from './rows.js';
import { headerList } from './view.js';

/** @import { Piece } from './pieces.js' */
/** @import { Subject, View } from './view.js' */
/**
 * @typedef {'request' | 'reply' | 'original_request' | 'original_reply'} Side
 * @typedef {{start_line: string, headers: [string, string][]}} Head
 * @typedef {{total: number, messages: {[side in Side]?: Head & {pieces: Piece[]}}, rewritten: string | null}} Traffic
 * @typedef {{side: Side, title: string, head?: Head} | {side: Side, index: number, piece: Piece}} Cell
 * @typedef {{key: string, cells: (Cell | null)[]}} TrafficRow
 */

const FRAMES_ON_A_PAGE = 50;
const TITLES = {
  request: 'Request',
  reply: 'Reply',
  original_request: 'Original request',
  original_reply: 'Original reply',
};
const COMPARED_TITLES = {
  original_request: 'The client sent',
  request: 'The peer got',
  original_reply: 'The peer sent',
  reply: 'The client got',
};

/**
 * @param {Subject} subject
 * @param {'json' | 'raw' | 'original'} mode
 * @returns {View}
 */
export function createTrafficView(subject, mode) {
  const { run } = subject.summary;
  const [list, pager, latest] = [h('div', { class: 'traffic' }), createPager(FRAMES_ON_A_PAGE, refresh), latestOnly()];
  const chooser = h('select', { 'aria-label': 'Call', onchange: () => pager.goTo(0) });
  const reason = h('bdi', { class: 'warning' });
  const drawRows = keyedRows(list, ({ key }) => key, drawRow);

  /** @type {View['refresh']} */
  async function refresh() {
    const calls = subject.summary.calls.filter(([, , isRewritten]) => isRewritten || mode !== 'original');
    const added = calls.filter(([id]) => !chooser.namedItem(`call-${id}`));
    chooser.append(...added.map(([id, method]) => h('option', { value: id, name: `call-${id}` }, `${id} ${method}`)));
    chooser.hidden = subject.summary.calls.length < 2;
    const [id, slice] = [chooser.value, pager.slice()];
    /** @type {Traffic} */
    const traffic = await get('detail/traffic', { id, run, ...slice }, latest());
    pager.draw(traffic.total);
    if (reason.textContent !== (traffic.rewritten ?? '')) fill(reason, traffic.rewritten);
    return drawRows(groupsOf(traffic, mode).flatMap((sides) => rowsOf(id, traffic, sides, slice.first)));
  }

  /** @param {TrafficRow} row */
  function drawRow({ cells }) {
    const [one, other] = cells.map((cell) => cell && ('piece' in cell ? cell.piece[3] : JSON.stringify(cell.head)));
    const classes = cells.length > 1 && `pair ${one === other ? '' : 'differs'}`;
    return h(
      'div',
      { class: classes },
      cells.map((cell, column) => h('div', {}, cell && drawCell(cell, chooser.value, cells[1 - column]))),
    );
  }

  /**
   * @param {Cell} cell
   * @param {string} id
   * @param {Cell | null} [beside]
   */
  function drawCell(cell, id, beside) {
    const { side } = cell;
    if ('piece' in cell) {
      const loadWhole = () => get('detail/piece', { id, run, side, index: cell.index });
      const other = beside && 'piece' in beside ? beside.piece : undefined;
      return pieceView(cell.piece, { isRaw: mode === 'raw', other, loadWhole: isLive() ? loadWhole : undefined });
    }
    const { title, head } = cell;
    if (!head) return [h('h3', {}, title), h('div', { class: 'faint' }, 'Nothing.')];
    const save = async () => download(`${id}-${side}.bin`, bytesOf(await get('detail/body', { id, run, side })));
    const button = mode === 'raw' && isLive() && h('button', { class: 'link', onclick: save }, 'Save the body');
    const [start, headers] = [h('code', {}, head.start_line), headerList(head.headers)];
    return [
      h('div', { class: 'row' }, h('h3', { class: 'grow' }, title), button),
      h('details', { open: mode !== 'original' }, h('summary', {}, start), headers),
    ];
  }

  return { element: h('div', {}, h('div', { class: 'row' }, chooser, reason), list, pager.element), refresh };
}

/**
 * Returns the messages to show, from top to bottom. Those of one group go side by side.
 * @param {Traffic} traffic
 * @param {string} mode
 * @returns {Side[][]}
 */
function groupsOf({ messages }, mode) {
  if (mode === 'json') return [['request'], ['reply']];
  if (mode === 'raw') return /** @type {Side[]} */ (Object.keys(messages)).map((side) => [side]);
  if (!messages.original_request) return [['original_reply', 'reply']];
  /** @type {Side[]} */
  const requests = ['original_request', 'request'];
  return messages.original_reply ? [requests, ['original_reply', 'reply']] : [requests];
}

/**
 * @param {string} id
 * @param {Traffic} traffic
 * @param {Side[]} sides
 * @param {number} firstFrame
 * @returns {TrafficRow[]}
 */
function rowsOf(id, { messages }, sides, firstFrame) {
  const isRequest = sides[0].endsWith('request');
  if (isRequest && firstFrame) return [];
  const heads = sides.map((side) => {
    const message = messages[side];
    const head = message && { start_line: message.start_line, headers: message.headers };
    return { side, title: (sides.length > 1 ? COMPARED_TITLES : TITLES)[side], head };
  });
  const length = Math.max(...sides.map((side) => messages[side]?.pieces.length ?? 0));
  const pieces = Array.from({ length }, (_, at) => ({
    key: `${id} ${sides} ${firstFrame + at}`,
    cells: sides.map((side) => {
      const piece = messages[side]?.pieces[at];
      return piece ? { side, index: firstFrame + at, piece } : null;
    }),
  }));
  return [{ key: `${id} ${sides}`, cells: heads }, ...pieces];
}
