// The Break page: the list of what is held, the chosen item, and the switches.
import { elapsed, pill } from '../components/labels.js';
import { emptyState, load, loadingState } from '../components/notices.js';
import { get, latestOnly } from '../core/api.js';
import { fill, h } from '../core/dom.js';
import { addShortcuts } from '../core/keys.js';
import { linkWith, navigate } from '../core/router.js';
import { createHeldView } from './held.js';
import { onBreakState, stageOf } from './state.js';
import { createBreakpoints, createRewrites } from './switches.js';

/** @import { HeldView } from './held.js' */
/** @import { HeldItem, State } from './state.js' */

/** @returns {import('../core/shell.js').Page} */
export function createBreakPage() {
  const [breakpoints, rewrites, nextSignal] = [createBreakpoints(), createRewrites(), latestOnly()];
  const [list, holder] = [h('nav', { class: 'held-list', 'aria-label': 'Held' }), h('div', { class: 'held-holder' })];
  const panes = h(
    'div',
    { class: 'split' },
    h('div', { class: 'pane' }, list, holder),
    h('aside', { class: 'pane side' }, h('div', { class: 'scroll padded' }, breakpoints.element, rewrites.element)),
  );
  const element = h('div', { class: 'break' }, loadingState());
  /** @type {Map<number, HeldView>} Each keeps its edit while another is shown. */
  const views = new Map();
  /** @type {State | undefined} */
  let state;
  let params = new URLSearchParams();
  let chosen = 0;

  function draw() {
    if (!state) return;
    if (state.tap !== 'running') return fill(element, withoutTap(state.tap));
    if (!panes.parentNode) fill(element, panes);
    const { held } = state;
    for (const id of views.keys()) if (!held.some((item) => item.id === id)) views.delete(id);
    const before = chosen;
    const withId = (/** @type {number} */ id) => held.find((item) => item.id === id);
    chosen = (withId(Number(params.get('item'))) ?? withId(chosen) ?? held[0])?.id ?? 0;
    fill(
      list,
      held.map((item) => heldRow(item, item.id === chosen)),
    );
    showAges();
    breakpoints.show(state.breakpoints);
    rewrites.show(state.peers, params.get('peer'));
    if (!chosen) {
      nextSignal();
      holder.ariaBusy = null;
      fill(holder, nothingHeld(state));
    } else if (chosen !== before) {
      showItem(chosen);
    }
  }

  /** @param {number} id */
  function showItem(id) {
    const signal = nextSignal();
    fill(holder);
    load(holder, async () => {
      const view = views.get(id) ?? createHeldView(await get('break/item', { id }, signal));
      views.set(id, view);
      return view.element;
    });
  }

  function showAges() {
    for (const time of list.querySelectorAll('time')) {
      time.textContent = elapsed(Math.max(Math.round((Date.now() - Date.parse(time.dateTime)) / 1000), 1));
    }
  }

  /** @param {number} step */
  function move(step) {
    const held = state?.held ?? [];
    const next = held[held.findIndex((item) => item.id === chosen) + step];
    if (next) navigate(linkWith({ item: next.id }), { replace: true });
    list.querySelector('[aria-current]')?.scrollIntoView({ block: 'nearest' });
  }

  onBreakState((latest) => {
    state = latest;
    draw();
  });

  return {
    element,
    enter(signal) {
      const timer = setInterval(showAges, 1000);
      signal.addEventListener('abort', () => clearInterval(timer));
      addShortcuts(
        [
          {
            keys: ['j', 'k'],
            help: 'Go to the next or the previous held item',
            run: (key) => move(key === 'j' ? 1 : -1),
          },
          { keys: ['e'], help: 'Edit its body. Ctrl-Enter sends it', run: () => views.get(chosen)?.edit() },
          { keys: ['g'], help: 'Let it go', run: () => views.get(chosen)?.release() },
          {
            keys: ['G'],
            help: 'Let the rest of its call go',
            run: () => views.get(chosen)?.release({ whole_call: true }),
          },
          { keys: ['f'], help: 'Inject a fault', run: () => views.get(chosen)?.chooseFault() },
          { keys: ['b'], help: 'Add a breakpoint', run: breakpoints.focus },
          { keys: ['w'], help: 'Go to the rewrites', run: rewrites.focus },
        ],
        signal,
      );
    },
    update(given) {
      params = given;
      draw();
    },
  };
}

/**
 * @param {HeldItem} item
 * @param {boolean} isChosen
 */
function heldRow(item, isChosen) {
  return h(
    'a',
    { href: `#/break?item=${item.id}`, 'aria-current': isChosen && 'true' },
    pill([stageOf(item), item.event ? 'active' : 'warning']),
    h('bdi', { class: 'strong ellipsis' }, item.peer),
    h('bdi', { class: 'ellipsis' }, item.method),
    h('bdi', { class: 'grow ellipsis faint' }, item.text),
    h('time', { class: 'faint', datetime: new Date(item.at * 1000).toISOString() }),
  );
}

/** @param {State} state */
function nothingHeld({ breakpoints }) {
  const advice = breakpoints.some((each) => each.is_on)
    ? 'The next call that matches a breakpoint will wait here, for you to edit it, let it go or inject a fault.'
    : ['No breakpoint is on. Press ', h('kbd', {}, 'b'), ' to add one, and matching calls will wait here for you.'];
  return emptyState('Nothing is held', h('p', {}, advice));
}

/** @param {'none' | 'ended'} tap */
function withoutTap(tap) {
  return emptyState(
    tap === 'none' ? 'No tap is running' : 'The tap has ended',
    h('p', {}, 'Holding calls and switching rewrites need a running tap. Start one, and open the link that it prints:'),
    h('pre', {}, 'a2atap record --reverse http://localhost:9000 --web --break request'),
  );
}
