// Watch's sequence diagram, and stepping through it.
import { pluralize } from '../components/labels.js';
import { emptyState } from '../components/notices.js';
import { createVirtualList } from '../components/virtual-list.js';
import { get, isLive } from '../core/api.js';
import { h } from '../core/dom.js';
import { addShortcuts } from '../core/keys.js';
import { currentRoute } from '../core/router.js';
import { createLanes } from './lanes.js';

/** @import { CreatePanel, WatchView } from '../watch/panel.js' */
/**
 * @typedef {object} Step
 * @property {string} id
 * @property {number} at
 * @property {string} sender
 * @property {string} receiver
 * @property {string} label
 * @property {'request' | 'reply' | 'failure'} kind
 * @property {string} call
 * @property {string | null} delegation
 */
/** @typedef {{total: number, rows: Step[], failures: number, is_complete: boolean}} Steps */

const UNREAD = { total: 0, rows: [], failures: 0, is_complete: false };

/** @type {CreatePanel} */
export function createSequencePanel(select) {
  /** @type {WatchView} */
  let view;
  /** @type {Steps} */
  let steps = UNREAD;
  /** The row that the list last went to, or chose. */
  let located = /** @type {string | null} */ (null);

  const lanes = createLanes(select);
  const list = createVirtualList({
    label: 'Sequence',
    heading: lanes.element,
    rowHeight: 32,
    load: async (first, count, signal) =>
      (steps = await get('diagrams/steps', { run: view.run, first, count }, signal)),
    idOf: (/** @type {Step} */ step) => step.id,
    draw: drawStep,
    beforeDraw: drawControls,
    onChoose(step, { byKey }) {
      if (byKey) scrollSideways();
      select((located = step.id), { replace: byKey });
    },
  });
  const back = h('button', { title: 'Previous step (←)', onclick: () => list.move(-1) }, '← Back');
  const next = h('button', { title: 'Next step (→)', onclick: () => list.move(1) }, 'Next →');
  const failure = h('button', { class: 'bad', title: 'Next failure (f)', hidden: true, onclick: goToNextFailure });
  const position = h('span', { class: 'faint grow' });
  const empty = emptyState('No messages in this run', h('p', {}, 'Card fetches show here only if they fail.'));
  const unfiltered = h('span', { class: 'faint', hidden: true }, 'The filter does not apply to the sequence.');
  const controls = h('div', { class: 'toolbar' }, back, next, position, unfiltered, failure);
  const element = h('section', { class: 'sequence pane grow' }, controls, list.element, empty);
  empty.hidden = true;

  /** @type {(step: Step, index: number) => HTMLElement} */
  function drawStep(step, index) {
    return lanes.arrow(step, list.cursor >= 0 && index > list.cursor);
  }

  function drawControls() {
    const [{ total, failures, is_complete: isComplete }, { cursor }] = [steps, list];
    const count = pluralize(total, 'step') + (isComplete ? '' : ' so far');
    position.textContent = cursor < 0 ? count : `${(cursor + 1).toLocaleString('en')} of ${count}`;
    [back.disabled, next.disabled] = [cursor <= 0, cursor >= total - 1];
    failure.hidden = !failures;
    failure.textContent = failures === 1 ? 'Go to the failure' : `Next of ${pluralize(failures, 'failure')}`;
    unfiltered.hidden = !currentRoute().params.get('q');
    empty.hidden = total > 0 || !isComplete;
  }

  function scrollSideways() {
    const { scrollTop } = list.element;
    list.element.querySelector('[aria-selected=true] span')?.scrollIntoView({ block: 'nearest', inline: 'nearest' });
    list.element.scrollTop = scrollTop;
  }

  /** @returns {Promise<Step[]>} The export has all of its steps at hand, and no server to search them. */
  const allSteps = async () => (await get('diagrams/steps', { run: view.run, first: 0, count: steps.total })).rows;

  async function goToNextFailure() {
    const after = list.cursor;
    const failed = isLive()
      ? [await get('diagrams/failure', { run: view.run, after })]
      : (await allSteps()).flatMap((step, index) => (step.kind === 'failure' ? [index] : []));
    const index = failed.find((each) => each > after) ?? failed[0];
    const step = await goTo(index ?? -1);
    if (step) select((located = step.id), { replace: true });
  }

  /** @param {number} index */
  async function goTo(index) {
    const step = index < 0 ? undefined : await list.reveal(index);
    await list.select(step?.id ?? null, step ? index : null);
    scrollSideways();
    return step;
  }

  /** Goes to the first step of a row that was selected elsewhere. */
  async function locate() {
    const { run, row } = view;
    if (row === located || !steps.is_complete) return;
    located = row;
    let index = null;
    if (row && !row.startsWith('agent:')) {
      index = isLive()
        ? await get('diagrams/position', { run, row })
        : (await allSteps()).findIndex(({ id, call, delegation }) => [id, call, delegation].includes(row));
    }
    if (row === located) await goTo(index ?? -1);
  }

  async function loadLanes() {
    const { run } = view;
    const { nodes } = await get('diagrams/graph', { run });
    if (run === view.run) nodes.forEach(lanes.add);
    lanes.mark(view.row);
  }

  let hiding = new AbortController();
  new IntersectionObserver((entries) => {
    hiding.abort();
    hiding = new AbortController();
    if (!entries.at(-1)?.isIntersecting) return;
    /** @param {string} key */
    const step = (key) => list.move(key === 'ArrowLeft' ? -1 : 1);
    const shortcuts = [
      { keys: ['ArrowLeft', 'ArrowRight'], help: 'Step through the sequence', run: step },
      { keys: ['Home', 'End'], help: 'Go to the first or the last step', run: goToEnd },
      { keys: ['f'], help: 'Go to the next failure in the sequence', run: goToNextFailure },
    ];
    addShortcuts(shortcuts, hiding.signal);
  }).observe(element);

  /** @param {string} key */
  function goToEnd(key) {
    return list.move(key === 'Home' ? -Infinity : Infinity);
  }

  return {
    element,
    move: list.move,
    isBehind: () => !steps.is_complete,
    async show(asked) {
      const isAnotherRun = asked.run !== view?.run;
      view = asked;
      if (isAnotherRun) {
        [steps, located] = [UNREAD, null];
        lanes.clear();
        await loadLanes();
        await list.reset({ follow: view.isLive && !view.row });
      }
      lanes.mark(view.row);
      await locate();
    },
    async refresh() {
      await loadLanes();
      await list.refresh();
      await locate();
    },
  };
}
