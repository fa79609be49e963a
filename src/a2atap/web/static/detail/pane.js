// The detail pane: one row or agent in full. Its page owns the URL, and tells it what to show.
import { line } from '../components/labels.js';
import { emptyState, errorBox, loadingState } from '../components/notices.js';
import { createTabs } from '../components/tabs.js';
import { escapeControls } from '../components/content/text.js';
import { ApiError, Disconnected, get, isAbort, isLive, latestOnly, poll } from '../core/api.js';
import { fill, h } from '../core/dom.js';
import { addShortcuts } from '../core/keys.js';
import { navigate } from '../core/router.js';
import { COPY_ACTIONS } from './actions.js';
import { createContentView } from './content.js';
import { createEventsView } from './events.js';
import { createFindingsView } from './findings.js';
import { createFacts } from './summary.js';
import { createTrafficView } from './traffic.js';

/** @import { DetailAction } from './actions.js' */
/** @import { Subject, Summary, View } from './view.js' */
/**
 * @typedef {object} DetailOptions
 * @property {(changes: {row?: string | null, tab?: string}) => string} link Makes the URL of another row or tab. A
 *   `row` of null closes the pane.
 * @property {DetailAction[]} [actions] Offered after the pane's own.
 */

const PAUSE = 700;
/** @param {Summary} summary */
const hasCalls = ({ calls }) => calls.length > 0;
/** @type {{name: string, title: string, appliesTo: (summary: Summary) => boolean, create: (subject: Subject) => View}[]} */
const TABS = [
  { name: 'overview', title: 'Overview', appliesTo: () => true, create: createOverview },
  { name: 'events', title: 'Events', appliesTo: hasCalls, create: createEventsView },
  { name: 'json', title: 'JSON', appliesTo: hasCalls, create: (subject) => createTrafficView(subject, 'json') },
  { name: 'raw', title: 'Raw', appliesTo: hasCalls, create: (subject) => createTrafficView(subject, 'raw') },
  {
    name: 'original',
    title: 'Original',
    appliesTo: ({ calls }) => calls.some(([, , isRewritten]) => isRewritten),
    create: (subject) => createTrafficView(subject, 'original'),
  },
  { name: 'findings', title: 'Findings', appliesTo: ({ kind }) => !kind.endsWith('_call'), create: createFindingsView },
];

/** @param {DetailOptions} options */
export function createDetailPane({ link, actions = [] }) {
  const [title, buttons] = [h('h2', { class: 'grow ellipsis' }), h('div', { class: 'row actions' })];
  const close = h('button', { class: 'icon', 'aria-label': 'Close the detail' }, '×');
  close.onclick = () => navigate(link({ row: null }));
  const tabs = createTabs('Detail', (tab) => navigate(link({ tab }), { replace: true }));
  const head = h('div', { class: 'detail-head' }, h('div', { class: 'row' }, title, close), buttons, tabs.element);
  const body = h('div', { class: 'scroll padded', role: 'tabpanel', tabindex: 0 });
  const element = h('aside', { class: 'detail pane side', 'aria-label': 'Detail' }, head, body);
  // The rest of the page's URL may have changed since a link was drawn.
  body.addEventListener('focusin', ({ target }) => {
    if (!(target instanceof HTMLAnchorElement && target.matches('.id'))) return;
    target.href = linkOf(target.closest('.task') ? `task:${target.text}` : target.text);
  });
  const offered = [...(isLive() ? COPY_ACTIONS : []), ...actions];
  const [nextRow, nextTab] = [latestOnly(), latestOnly()];
  /** @type {{id?: string | null, run?: number | null, tab?: string | null}} */
  let wanted = {};
  let rowSignal = nextRow();
  /** @type {Subject | undefined} */
  let subject;
  /** @type {Map<string, View>} The tabs that have been opened for this row, which keep their folds and pages. */
  const views = new Map();
  let drawnHead = '';

  const tabsThatApply = () => TABS.filter(({ appliesTo }) => subject && appliesTo(subject.summary));
  const chosenTab = () => tabsThatApply().find(({ name }) => name === wanted.tab) ?? TABS[0];

  /** @param {Subject} shown */
  function drawHead({ id, summary }) {
    const [applying, chosen] = [offered.filter(({ appliesTo }) => appliesTo(summary)), chosenTab().name];
    const state = JSON.stringify([id, summary.is_open, applying, tabsThatApply(), chosen]);
    if (state === drawnHead) return;
    drawnHead = state;
    fill(title, line(summary.detail.title), summary.is_open && h('span', { class: 'good live' }, 'live'));
    fill(
      buttons,
      applying.map((action) => h('button', { title: `Key: ${action.key}`, onclick: () => act(action) }, action.label)),
    );
    tabs.draw(tabsThatApply(), chosen);
  }

  /** @param {DetailAction} action */
  function act({ appliesTo, run }) {
    return subject && appliesTo(subject.summary) && run(subject.id, subject.summary);
  }

  /**
   * Loads the summary and the chosen tab. Resolves to true once there is nothing more to wait for.
   * @param {string} id
   * @param {AbortSignal} signal
   * @param {boolean} isFirst Whether the tab has only just been chosen, so that a summary at hand will do.
   */
  async function refresh(id, signal, isFirst) {
    if (!subject || !isFirst) {
      const summary = await get('detail', { id, run: wanted.run }, signal);
      signal.throwIfAborted();
      subject = Object.assign(subject ?? { id, linkOf, signal: rowSignal }, { summary });
    }
    drawHead(subject);
    const tab = chosenTab();
    const view = views.get(tab.name) ?? tab.create(subject);
    views.set(tab.name, view);
    if (body.firstChild !== view.element) fill(body, loadingState());
    const isCurrent = await view.refresh();
    signal.throwIfAborted();
    if (body.firstChild !== view.element) fill(body, view.element);
    return isCurrent && !subject.summary.is_open;
  }

  /** @param {string} row */
  function linkOf(row) {
    return link({ row, tab: 'overview' });
  }

  /** @param {string} id */
  function follow(id) {
    const [signal, finished] = [nextTab(), new AbortController()];
    let steps = 0;
    const step = async () => {
      if (steps && !element.checkVisibility()) return;
      try {
        if (await refresh(id, signal, !steps++)) finished.abort();
      } catch (error) {
        if (isAbort(error)) return;
        if (!(error instanceof ApiError) || error instanceof Disconnected) throw error;
        if (!subject) for (const stale of [buttons, tabs.element]) fill(stale);
        fill(body, errorBox(error.message));
        finished.abort();
      }
    };
    poll(step, PAUSE, AbortSignal.any([signal, finished.signal]));
  }

  /** @param {string} key */
  function stepTab(key) {
    const all = tabsThatApply();
    const next = all.at((all.indexOf(chosenTab()) + (key === '[' ? -1 : 1)) % all.length);
    if (next) navigate(link({ tab: next.name }), { replace: true });
  }

  return {
    element,
    /**
     * Showing what is shown already does nothing.
     * @param {string | null} id Such as d3, c12, task:ID or agent:NAME.
     * @param {string | null} [tab]
     * @param {number | null} [run] Tells apart the tasks and the agents of different runs.
     */
    show(id, tab = null, run = null) {
      const isSameRow = id === wanted.id && run === wanted.run;
      if (isSameRow && tab === wanted.tab) return;
      wanted = { id, tab, run };
      if (!isSameRow) {
        [subject, rowSignal] = [undefined, nextRow()];
        views.clear();
        drawnHead = '';
        head.hidden = !id;
        fill(title, h('bdi', { class: 'faint' }, escapeControls(id ?? '')));
        fill(body, loadingState());
      }
      if (id) return follow(id);
      nextTab();
      fill(body, emptyState('Nothing is selected', h('p', {}, 'Choose a row or an agent to see it in full.')));
    },
    /** @param {AbortSignal} signal The pane's shortcuts apply until it aborts. */
    enter(signal) {
      const shortcuts = offered.map((action) => ({ keys: [action.key], help: action.label, run: () => act(action) }));
      addShortcuts([{ keys: ['[', ']'], help: "Switch the detail's tab", run: stepTab }, ...shortcuts], signal);
    },
  };
}

/**
 * @param {Subject} subject
 * @returns {View}
 */
function createOverview(subject) {
  const [facts, content] = [createFacts(subject), createContentView(subject)];
  return {
    element: h('div', { class: 'stack' }, facts.element, content.element),
    refresh: async () => [facts.draw(subject.summary), await content.refresh()].every(Boolean),
  };
}
