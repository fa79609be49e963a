// A list of any length that loads and draws only the rows on screen. Its rows all have one height.
import { isAbort, latestOnly } from '../core/api.js';
import { fill, h } from '../core/dom.js';

/** @import { Child } from '../core/dom.js' */
/**
 * @template Row
 * @typedef {{total: number, rows: Row[]}} Slice
 */
/**
 * @template Row
 * @typedef {object} ListOptions
 * @property {string} label
 * @property {(first: number, count: number, signal: AbortSignal) => Promise<Slice<Row>>} load
 * @property {(row: Row, index: number) => Child} draw Makes the content of a row's element.
 * @property {(row: Row) => string} idOf
 * @property {(row: Row, how: {byKey: boolean, index: number}) => unknown} onChoose
 * @property {(visible: Row[], total: number) => void} [beforeDraw] Called each time that the rows are drawn.
 * @property {HTMLElement} [heading] Stays above the rows.
 * @property {number} [rowHeight]
 */

/** Rows that are loaded on each side of those on screen. */
const MARGIN = 20;
/** Browsers limit an element's height, so a longer list scrolls faster than its scroll bar. */
const TALLEST = 15_000_000;
let listsMade = 0;

/**
 * @template Row
 * @param {ListOptions<Row>} options
 */
export function createVirtualList({ label, load, draw, idOf, onChoose, beforeDraw, heading, rowHeight = 24 }) {
  const name = `list-${++listsMade}`;
  const body = h('div', { class: 'rows', role: 'presentation', style: { '--row-height': `${rowHeight}px` } });
  const element = h('div', { class: 'virtual-list scroll', role: 'listbox', tabindex: 0, 'aria-label': label });
  element.append(h('div', { class: 'heading', role: 'presentation' }, heading), body);

  const nextSignal = latestOnly();
  /** @type {Map<number, HTMLElement>} */
  const drawn = new Map();
  /** @type {Slice<Row> & {first: number}} */
  let slice = { first: 0, total: 0, rows: [] };
  /** @type {Promise<void> | undefined} */
  let loading;
  /** @type {string | null} */
  let chosenId = null;
  let [cursor, lastTop] = [-1, 0];
  let [isStale, isPressed, follows] = [false, false, false];

  /** @param {number} index */
  const rowAt = (index) => /** @type {Row | undefined} */ (slice.rows[index - slice.first]);
  const height = () => Math.max(element.clientHeight - body.offsetTop, rowHeight);
  const perScreen = () => Math.ceil(height() / rowHeight) + 1;
  const speed = () => Math.max((slice.total * rowHeight - height()) / (TALLEST - height()), 1);
  const firstVisible = () => Math.floor((element.scrollTop * speed()) / rowHeight);
  const isAtEnd = () => element.scrollHeight - element.scrollTop - element.clientHeight < 2;

  function lacksRows() {
    const end = Math.min(firstVisible() + perScreen(), slice.total);
    return end > 0 && slice.rows.length > 0 && !(rowAt(firstVisible()) && rowAt(end - 1));
  }

  /** Loads until the rows on screen are there and up to date. There is one request at a time. */
  function sync() {
    loading ??= Promise.resolve().then(async () => {
      try {
        while (isStale || lacksRows()) await loadVisible();
      } finally {
        loading = undefined;
      }
    });
    return loading;
  }

  async function loadVisible() {
    isStale = false;
    const signal = nextSignal();
    /** @param {number} top */
    const around = async (top) => {
      const first = Math.max(top - MARGIN, 0);
      return { first, ...(await load(first, perScreen() + MARGIN * (follows ? 3 : 2), signal)) };
    };
    try {
      let found = await around(firstVisible());
      const missesTheEnd = follows && found.first + found.rows.length < found.total;
      if (missesTheEnd || (found.total && !found.rows.length)) found = await around(found.total - perScreen());
      if (signal.aborted) return;
      slice = found;
    } catch (error) {
      if (isAbort(error)) return;
      throw error;
    }
    paint();
  }

  function paint() {
    if (isPressed) return; // a row that moved or was replaced under the pointer would lose the click
    body.style.height = `${Math.min(slice.total * rowHeight, TALLEST)}px`;
    if (follows) scrollTo(element.scrollHeight);
    const first = firstVisible();
    const indexes = Array.from({ length: perScreen() }, (_, offset) => first + offset).filter(rowAt);
    const rows = indexes.map((index) => slice.rows[index - slice.first]);
    beforeDraw?.(rows, slice.total);
    // Rows may share an id, and a new row may go in above the chosen one.
    const isChosen = (/** @type {Row | undefined} */ row) => row !== undefined && idOf(row) === chosenId;
    const moved = isChosen(rowAt(cursor)) ? -1 : slice.rows.findIndex(isChosen);
    if (moved >= 0) cursor = slice.first + moved;
    for (const [index, old] of drawn) if (!indexes.includes(index) && drawn.delete(index)) old.remove();
    indexes.forEach((index, offset) => paintRow(index, rows[offset], index === cursor && isChosen(rows[offset])));
    if (drawn.has(cursor)) element.setAttribute('aria-activedescendant', `${name}-${cursor}`);
    else element.removeAttribute('aria-activedescendant');
  }

  /**
   * @param {number} index
   * @param {Row} row
   * @param {boolean} isChosen
   */
  function paintRow(index, row, isChosen) {
    let option = drawn.get(index);
    if (!option) {
      option = h('div', { id: `${name}-${index}`, role: 'option', 'aria-posinset': index + 1 });
      option.onclick = (event) => /** @type {Element} */ (event.target).closest('a, button') || choose(index, false);
      body.insertBefore(option, drawn.get(Math.min(...[...drawn.keys()].filter((each) => each > index))) ?? null);
      drawn.set(index, option);
    }
    option.style.top = `${index * rowHeight - element.scrollTop * (speed() - 1)}px`;
    [option.ariaSelected, option.ariaSetSize] = [`${isChosen}`, `${slice.total}`];
    const [old, fresh] = [option.childNodes, [...h('div', {}, draw(row, index)).childNodes]];
    if (fresh.length !== old.length || fresh.some((node, at) => !node.isEqualNode(old[at]))) fill(option, fresh);
  }

  /** @param {number} top */
  function scrollTo(top) {
    element.scrollTop = top;
    lastTop = element.scrollTop;
  }

  /**
   * Scrolls a row into view, and resolves with it once it is drawn. One that is far away ends up in the middle.
   * @param {number} index
   */
  async function reveal(index) {
    if (index >= slice.total) await refresh();
    const [above, below] = [index * rowHeight, (index + 1) * rowHeight - height()];
    const top = element.scrollTop * speed();
    const nearest = Math.min(above, Math.max(below, top));
    if (nearest < top || index < slice.total - 1) follows = false;
    scrollTo((Math.abs(nearest - top) > height() ? (above + below) / 2 : nearest) / speed());
    paint();
    await sync();
    return rowAt(index);
  }

  /**
   * @param {number} index
   * @param {boolean} byKey
   */
  async function choose(index, byKey) {
    [cursor, chosenId] = [index, null];
    const row = byKey ? await reveal(index) : rowAt(index);
    if (!row || cursor !== index) return;
    chosenId = idOf(row);
    follows &&= index === slice.total - 1;
    paint();
    onChoose(row, { byKey, index });
  }

  /** Loads the rows on screen again. The old ones stay until then. */
  function refresh() {
    isStale = true;
    return sync();
  }

  /** @param {number} step Rows from the chosen one, or else from the top of the screen. */
  function move(step) {
    const from = cursor < 0 ? firstVisible() - Math.sign(step) : cursor;
    if (slice.total) return choose(Math.min(Math.max(from + step, 0), slice.total - 1), true);
  }

  element.onkeydown = (event) => {
    const page = perScreen() - 2;
    const steps = { ArrowUp: -1, ArrowDown: 1, PageUp: -page, PageDown: page, Home: -Infinity, End: Infinity };
    const step = new Map(Object.entries(steps)).get(event.key);
    if (step === undefined || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    if (event.key === 'End') follows = true;
    move(step);
  };
  element.onscroll = () => {
    if (!element.clientHeight) return;
    if (element.scrollTop !== lastTop) follows = isAtEnd();
    lastTop = element.scrollTop;
    paint();
    sync();
  };
  body.onpointerdown = () => {
    isPressed = true;
    const released = new AbortController();
    const release = () => {
      released.abort();
      isPressed = false;
      setTimeout(paint); // after the click
    };
    for (const type of ['pointerup', 'pointercancel', 'contextmenu']) addEventListener(type, release, released);
  };
  new ResizeObserver(() => {
    if (!element.clientHeight) return;
    const wasInView = drawn.has(cursor) && !follows;
    paint();
    if (wasInView) reveal(cursor);
    else sync();
  }).observe(element);

  return {
    element,
    refresh,
    reveal,
    move,
    /** Draws the rows again without loading them. */
    redraw: paint,
    /**
     * Starts over with other rows. With `follow`, it stays at the end until the user scrolls up.
     * @param {{follow?: boolean}} [options]
     */
    reset({ follow = false } = {}) {
      nextSignal();
      [follows, cursor, slice] = [follow, -1, { first: 0, total: 0, rows: [] }];
      scrollTo(0);
      return refresh();
    },
    /**
     * Marks a row as chosen, without calling `onChoose`. Given its index, it scrolls there too.
     * @param {string | null} id
     * @param {number | null} [index]
     */
    async select(id, index = null) {
      [chosenId, cursor] = [id, index ?? (id === chosenId ? cursor : -1)];
      if (index === null) paint();
      else await reveal(index);
    },
    /** The index of the chosen row, or -1. */
    get cursor() {
      return cursor;
    },
    get chosenId() {
      return chosenId;
    },
  };
}
