// The side of the Break page: the breakpoints with a form to add one, and the rewrites of one peer.
import { errorBox, load } from '../components/notices.js';
import { ApiError, get, latestOnly } from '../core/api.js';
import { fill, h } from '../core/dom.js';
import { linkWith, navigate } from '../core/router.js';
import { post } from '../core/server.js';
import { refreshBreakState } from './state.js';

/** @import { Breakpoint } from './state.js' */

export function createBreakpoints() {
  const [list, problem] = [h('ul', { class: 'switches' }), h('div', { class: 'notice' })];
  const stage = h(
    'select',
    { 'aria-label': 'What to hold' },
    h('option', { value: 'request' }, 'Requests'),
    h('option', { value: 'reply' }, 'Replies'),
    h('option', { value: '' }, 'Both'),
  );
  const condition = h('input', {
    class: 'grow',
    'aria-label': 'Condition',
    placeholder: 'text contains "refund"',
    spellcheck: 'false',
  });
  const element = h(
    'section',
    { class: 'stack', 'aria-label': 'Breakpoints' },
    h('h2', {}, 'Breakpoints'),
    list,
    h('form', { class: 'row', onsubmit: add }, stage, condition, h('button', {}, 'Add')),
    problem,
    h('div', { class: 'faint' }, 'Without a condition, a breakpoint holds each message that is sent.'),
  );
  /** @type {Map<number, HTMLElement>} Rows are kept, so that one keeps the focus. */
  const rows = new Map();

  /** @param {Event} event */
  async function add(event) {
    event.preventDefault();
    const when = condition.value.trim().replace(/^when\s+/, '');
    try {
      await post('break/add', { text: `${stage.value}${when && ` when ${when}`}`.trim() });
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      return fill(problem, errorBox(error.message));
    }
    condition.value = '';
    fill(problem);
    await refreshBreakState();
  }

  /** @param {Breakpoint} breakpoint */
  function addRow({ id, text, is_on }) {
    const remove = () =>
      post('break/remove', { id })
        .then(refreshBreakState)
        .then(() => condition.focus());
    const row = h(
      'li',
      {},
      checkbox(text, is_on, (isOn) => post('break/switch', { id, is_on: isOn }).then(refreshBreakState)),
      h('button', { class: 'icon', 'aria-label': `Remove ${text}`, onclick: remove }, '×'),
    );
    rows.set(id, list.appendChild(row));
  }

  /** @param {Breakpoint[]} breakpoints */
  function show(breakpoints) {
    for (const each of breakpoints) if (!rows.has(each.id)) addRow(each);
    for (const [id, row] of rows) {
      const breakpoint = breakpoints.find((each) => each.id === id);
      if (breakpoint) /** @type {HTMLInputElement} */ (row.querySelector('input')).checked = breakpoint.is_on;
      else if (rows.delete(id)) row.remove();
    }
  }

  return { element, show, focus: () => condition.focus() };
}

export function createRewrites() {
  const select = h('select', { 'aria-label': 'Peer' });
  select.onchange = () => navigate(linkWith({ peer: select.value }));
  const [list, nextSignal] = [h('div'), latestOnly()];
  const element = h(
    'section',
    { class: 'stack', 'aria-label': 'Rewrites' },
    h('div', { class: 'row' }, h('h2', { class: 'grow' }, 'Rewrites'), select),
    list,
  );
  let shown = '';

  /**
   * @param {string[]} peers
   * @param {string | null} chosen
   */
  function show(peers, chosen) {
    const peer = peers.find((each) => each === chosen) ?? peers[0];
    const wanted = JSON.stringify([peer, peers]);
    if (shown === wanted) return;
    shown = wanted;
    fill(
      select,
      peers.map((each) => h('option', { value: each, selected: each === peer }, each)),
    );
    select.hidden = !peer;
    if (!peer)
      return fill(list, h('div', { class: 'faint' }, 'Once a peer has been called, you can switch faults on for it.'));
    load(list, async () => {
      /** @type {[string, boolean][]} */
      const rules = await get('rewrites', { peer }, nextSignal());
      const rows = rules.map(([name, isOn]) =>
        h(
          'li',
          {},
          checkbox(name, isOn, (is_on) => post('rewrites/switch', { peer, name, is_on })),
        ),
      );
      return h('ul', { class: 'switches rewrites' }, rows);
    });
  }

  return { element, show, focus: () => select.focus() };
}

/**
 * A checkbox that goes back if the change is refused.
 * @param {string} text
 * @param {boolean} checked
 * @param {(isOn: boolean) => Promise<unknown>} change
 */
function checkbox(text, checked, change) {
  const input = h('input', { type: 'checkbox', checked });
  input.onchange = () =>
    change(input.checked).catch((error) => {
      input.checked = !input.checked;
      throw error;
    });
  return h('label', { class: 'grow' }, input, h('code', {}, h('bdi', {}, text)));
}
