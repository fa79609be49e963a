// The Runs page: the recording's runs, and a comparison of two of them.
import { line } from '../components/labels.js';
import { emptyState, errorBox, load, loadingState } from '../components/notices.js';
import { ApiError, Disconnected, get, latestOnly, poll } from '../core/api.js';
import { fill, h } from '../core/dom.js';
import { linkTo, navigate } from '../core/router.js';
import { saveCassette } from './actions.js';
import { drawComparison } from './comparison.js';

/** @typedef {{headings: string[], rows: import('../components/labels.js').Line[][]}} RunTable */

const PAUSE = 2000;
/** The list is read at most once in this many times as long as reading it took. */
const REST = 20;

/** @returns {import('../core/shell.js').Page} */
export function createRunsPage() {
  const [list, result] = [h('div', { class: 'run-list' }, loadingState()), h('div', { class: 'stack' })];
  const pickers = ['Earlier run', 'Later run'].map((label) => h('select', { 'aria-label': label }));
  const form = h(
    'form',
    { class: 'row', hidden: true, onsubmit: submit },
    h('h2', {}, 'Compare'),
    pickers[0],
    'with',
    pickers[1],
    h('button', { class: 'primary' }, 'Compare'),
    h('span', { class: 'faint' }, 'Ids, timing, chunking and the number of polls are ignored.'),
  );
  const hint = h('p', { class: 'faint', hidden: true }, 'Record another run into this file to compare the two.');
  const nextSignal = latestOnly();
  let [asked, shown, restsUntil] = [new URLSearchParams(), '', 0];
  /** @type {number[]} */
  let numbers = [];

  async function refreshList() {
    const began = performance.now();
    if (began < restsUntil) return;
    try {
      /** @type {RunTable} */
      const table = await get('runs');
      restsUntil = began + (performance.now() - began) * REST;
      if (shown !== (shown = JSON.stringify(table))) drawList(table);
    } catch (error) {
      if (!(error instanceof ApiError) || error instanceof Disconnected) throw error;
      fill(list, errorBox((shown = error.message)));
    }
  }

  /** @param {RunTable} table */
  function drawList({ headings, rows }) {
    const controls = () => [...list.querySelectorAll('a, button')].reverse();
    const focused = controls().findIndex((each) => each === document.activeElement);
    const advice = [h('p', {}, 'A run is one start of the tap.'), h('pre', {}, 'a2atap record --peer NAME=URL')];
    const head = h(
      'tr',
      {},
      [...headings, ''].map((heading) => h('th', {}, heading)),
    );
    const table = h(
      'table',
      { 'aria-label': 'Runs' },
      h('thead', {}, head),
      h('tbody', {}, rows.map(drawRun).reverse()),
    );
    fill(list, rows.length ? table : emptyState('No runs yet', advice));
    /** @type {HTMLElement | undefined} */ (controls()[focused])?.focus({ preventScroll: true });

    [form.hidden, hint.hidden] = [rows.length < 2, rows.length !== 1];
    if (`${numbers}` === `${(numbers = rows.map(numberOf))}`) return;
    for (const picker of pickers)
      fill(
        picker,
        numbers.map((run) => h('option', { value: run }, `run ${run}`)),
      );
    preselect();
  }

  /** The later run defaults to the latest, and the earlier to the one before the later. */
  function preselect() {
    const later = Number(asked.get('new') ?? numbers.at(-1));
    pickers[0].value = asked.get('old') ?? `${numbers.findLast((run) => run < later) ?? numbers[1]}`;
    pickers[1].value = `${later}`;
  }

  /** @param {SubmitEvent} event */
  function submit(event) {
    event.preventDefault();
    const link = linkTo('runs', { old: pickers[0].value, new: pickers[1].value });
    if (link === location.hash) compare();
    else navigate(link);
  }

  function compare() {
    const [signal, old, later] = [nextSignal(), asked.get('old'), asked.get('new')];
    if (!old || !later) return fill(result);
    fill(result, loadingState('Comparing…'));
    const runs = [Number(old), Number(later)];
    load(result, async () => drawComparison(await get('runs/comparison', { old, new: later }, signal), runs));
  }

  return {
    element: h('div', { class: 'runs scroll' }, h('div', { class: 'padded stack' }, list, hint, form, result)),
    enter: (signal) => void poll(refreshList, PAUSE, signal),
    update(params) {
      if (`${asked}` === `${(asked = params)}`) return;
      preselect();
      compare();
    },
  };
}

/** @param {RunTable['rows'][number]} cells */
const numberOf = ([[[text]]]) => Number(text);

/** @param {RunTable['rows'][number]} cells */
function drawRun(cells) {
  const run = numberOf(cells);
  const href = linkTo('watch', { run });
  const save = h('button', { 'aria-label': `Save run ${run} as a cassette` }, 'Save cassette');
  save.onclick = () => saveCassette(run);
  return h(
    'tr',
    { onclick: ({ target }) => /** @type {Element} */ (target).closest('a, button') || navigate(href) },
    h('td', {}, h('a', { href, class: 'strong' }, `Run ${run}`)),
    cells.slice(1).map((cell) => h('td', {}, line(cell))),
    h('td', {}, save),
  );
}
