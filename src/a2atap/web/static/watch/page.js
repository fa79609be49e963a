// The Watch page: the agent graph above a choice of views of one run, and the detail pane beside them.
import { errorBox, loadingState } from '../components/notices.js';
import { createTabs } from '../components/tabs.js';
import { get, poll } from '../core/api.js';
import { fill, h } from '../core/dom.js';
import { addShortcuts } from '../core/keys.js';
import { currentRoute, linkWith, navigate } from '../core/router.js';
import { currentStatus } from '../core/status.js';
import { createDetailPane } from '../detail/pane.js';
import { createAgentsPanel } from '../diagrams/agents.js';
import { noRecording, noSuchRun } from './empty.js';
import { createFilter } from './filter.js';
import { createRunSwitcher, getChanges, versionOf } from './runs.js';
import { createSlot } from './slot.js';
import { createSummary } from './summary.js';
import { VIEWS, viewOf } from './views.js';

/** @import { Child } from '../core/dom.js' */
/** @import { SelectRow, WatchView } from './panel.js' */

const PAUSE = 400;

/**
 * @param {import('../detail/actions.js').DetailAction[]} [actions] For the detail pane.
 * @param {{label: string, act: (run: number) => unknown}[]} [runActions] For the toolbar.
 * @returns {import('../core/shell.js').Page}
 */
export function createWatchPage(actions, runActions = []) {
  /** @type {import('./runs.js').Changes | null} */
  let changes = null;
  /** @type {{view: WatchView, tab: number, filter: string} | null} What is on screen, if a run is. */
  let shown = null;
  let draws = 0;

  /** @type {SelectRow} */
  const select = (row, options) =>
    navigate(linkWith({ run: shown?.view.run, view: shown && VIEWS[shown.tab].name, row }), options);
  const panels = VIEWS.map(({ create }) => create(select));
  const slots = panels.map(createSlot);
  const [switcher, filter, summary] = [createRunSwitcher(), createFilter(), createSummary(goTo)];
  const summarySlot = createSlot(summary);
  const tabs = createTabs('Views', (view) => navigate(linkWith({ view })));
  const agentsSlot = createSlot(createAgentsPanel(select));
  const agents = h('details', { class: 'watch-agents', open: true }, h('summary', {}, 'Agents'), agentsSlot.element);
  const runButtons = runActions.map(({ label, act }) =>
    h('button', { onclick: () => shown && act(shown.view.run) }, label),
  );
  const detail = createDetailPane({
    link: (changed) => linkWith({ run: shown?.view.run, view: shown && VIEWS[shown.tab].name, ...changed }),
    actions,
  });
  const side = h('div', { class: 'watch-detail pane', hidden: true }, detail.element);
  const notice = h('div', { class: 'scroll padded' }, loadingState());
  const main = h(
    'div',
    { class: 'watch-main pane', hidden: true },
    h('div', { class: 'toolbar' }, switcher.element, summarySlot.element, h('div', { class: 'row' }, runButtons)),
    agents,
    h('div', { class: 'watch-views' }, tabs.element, filter.input),
    filter.problem,
    h(
      'div',
      { class: 'watch-panel pane grow', role: 'tabpanel' },
      slots.map((slot) => slot.element),
    ),
  );

  /** The slots around the chosen view that are on screen. They take no filter. */
  const otherSlots = () => (agents.open ? [summarySlot, agentsSlot] : [summarySlot]);

  /**
   * Selects a row, in a view that has it and with no filter to hide it.
   * @type {SelectRow}
   */
  function goTo(row, options) {
    const view = shown && VIEWS[shown.tab].name === 'sequence' ? 'sequence' : viewOf(row);
    navigate(linkWith({ run: shown?.view.run, view, row, q: null }), options);
  }

  /** @param {Child} content Shown in place of a run. */
  function showNotice(content) {
    shown = null;
    [notice.hidden, main.hidden, side.hidden] = [false, true, true];
    fill(notice, content);
  }

  /** Brings the page in line with the URL and the runs. */
  async function draw() {
    const [{ page, params }, turn] = [currentRoute(), ++draws];
    if (!changes || page !== 'watch') return;
    const [{ runs, problem }, row] = [changes, params.get('row') || null];
    if (problem) return showNotice(errorBox(problem));
    if (!runs.length) return showNotice(noRecording());
    const wanted = params.get('run') || (await defaultRun(runs, row));
    if (turn !== draws) return;
    const run = runs.find(({ number }) => `${number}` === `${wanted}`);
    if (!run) return showNotice(noSuchRun(`${wanted}`, runs[runs.length - 1].number));

    const tab = Math.max(
      VIEWS.findIndex(({ name }) => name === (params.get('view') ?? viewOf(row))),
      0,
    );
    const [{ name, example }, q] = [VIEWS[tab], params.get('q') ?? ''];
    const isValid = await filter.show({ run: run.number, view: name, q }, example);
    if (turn !== draws) return;
    const [before, view] = [shown, { run: run.number, isLive: run.is_live, filter: '', row }];
    const lastValid = before?.tab === tab ? before.filter : '';
    shown = { view, tab, filter: isValid && example ? q : lastValid };

    [notice.hidden, main.hidden, side.hidden] = [true, false, !row];
    detail.show(row, params.get('tab'), run.number);
    switcher.draw(runs, run);
    if (before?.tab !== tab) tabs.draw(VIEWS, name);
    slots.forEach((slot, each) => (slot.element.hidden = each !== tab));
    const version = versionOf(changes, run.number);
    await slots[tab].show({ ...view, filter: shown.filter }, version);
    if (turn === draws) for (const slot of otherSlots()) slot.show(view, version); // the rows come first
  }

  async function keepUp() {
    const before = changes;
    changes = await getChanges(before);
    if (JSON.stringify([changes.runs, changes.problem]) !== JSON.stringify([before?.runs, before?.problem]))
      await draw();
    if (!shown) return;
    const version = versionOf(changes, shown.view.run);
    slots[shown.tab].keepUp({ ...shown.view, filter: shown.filter }, version);
    for (const slot of otherSlots()) slot.keepUp(shown.view, version);
  }

  /** @param {number} step */
  function stepView(step) {
    if (shown) navigate(linkWith({ view: VIEWS.at((shown.tab + step) % VIEWS.length)?.name }));
  }

  /** @type {import('../core/keys.js').Shortcut[]} */
  const shortcuts = [
    {
      keys: ['j', 'k'],
      help: 'Select the next or the previous row',
      run: (key) => shown && panels[shown.tab].move?.(key === 'j' ? 1 : -1),
    },
    {
      keys: ['ArrowUp', 'ArrowDown', 'Home', 'End'],
      help: 'Move through a list that has the focus. End follows new rows',
    },
    {
      keys: ['f', 'F'],
      help: 'Go to the next or the previous failure',
      run: (key) => summary.step(key === 'f' ? 1 : -1),
    },
    { keys: ['v', 'V'], help: 'Go to the next or the previous view', run: (key) => stepView(key === 'v' ? 1 : -1) },
    { keys: ['/'], help: 'Filter', run: () => filter.input.select() },
    { keys: ['g'], help: 'Show or hide the agents', run: () => agents.toggleAttribute('open') },
    {
      keys: ['Escape'],
      help: 'Close the detail, or else clear the filter',
      run: () => navigate(linkWith(shown?.view.row ? { view: VIEWS[shown.tab].name, row: null } : { q: null })),
    },
  ];

  return {
    element: h('div', { class: 'watch split' }, h('div', { class: 'pane' }, notice, main), side),
    enter(signal) {
      addShortcuts(shortcuts, signal);
      detail.enter(signal);
      poll(keepUp, PAUSE, signal);
    },
    update: draw,
  };
}

/**
 * Returns the run of the selected row, or else the one that the server names, or else the latest.
 * @param {import('./runs.js').Run[]} runs
 * @param {string | null} row
 * @returns {Promise<number | undefined>}
 */
async function defaultRun(runs, row) {
  const isInDoubt = row && !row.startsWith('agent:') && runs.length > 1;
  const runOfRow = isInDoubt ? await get('watch/run', { row }).catch(() => null) : null;
  return runOfRow ?? currentStatus().run ?? runs.at(-1)?.number;
}
