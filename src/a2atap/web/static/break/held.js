// One held request or event: where it is going, an editor for its body, and what can be done with it.
import { createEditor } from '../components/editor.js';
import { errorBox, sentence } from '../components/notices.js';
import { ApiError } from '../core/api.js';
import { fill, h } from '../core/dom.js';
import { post } from '../core/server.js';
import { refreshBreakState } from './state.js';

/**
 * @typedef {import('./state.js').HeldItem & {target: string, dialect: string, status: number | null,
 *   headers: [string, string][], body: string | null, faults: string[]}} HeldDetail
 */
/** @typedef {ReturnType<typeof createHeldView>} HeldView */

const NOT_EDITABLE = 'This body is too large to edit, or is not text. You can still let it go, or inject a fault.';

/** @param {HeldDetail} item */
export function createHeldView(item) {
  const { id, body } = item;
  const notice = h('div', { class: 'notice' });
  const editor = createEditor('Body', { onInput: showEdited, onSubmit: () => release() });
  editor.text = body ?? '';
  const unedited = editor.text; // a text area changes line endings
  const isEdited = () => editor.text !== unedited;
  const send = h('button', { class: 'primary', title: 'g, or Ctrl-Enter', onclick: () => release() });
  const undo = h('button', { onclick: undoEdit }, 'Undo the edit');
  const fault = h('input', {
    'aria-label': 'Fault',
    list: 'faults',
    placeholder: 'A fault, such as drop',
    required: true,
  });
  const faultForm = h(
    'form',
    { class: 'row fault', onsubmit: inject },
    fault,
    h(
      'datalist',
      { id: 'faults' },
      item.faults.map((value) => h('option', { value })),
    ),
    h('button', {}, 'Inject'),
  );
  const element = h(
    'section',
    { class: 'held-view stack padded', 'aria-label': 'The held item' },
    context(item),
    body === null ? h('p', { class: 'faint' }, NOT_EDITABLE) : editor.element,
    body?.includes('[redacted:') &&
      h('div', { class: 'faint' }, 'A [redacted:…] that you leave in is sent as its real value.'),
    notice,
    h(
      'div',
      { class: 'row' },
      send,
      h('button', { title: 'G', onclick: () => release({ whole_call: true }) }, 'Let the rest of the call go'),
      undo,
      faultForm,
    ),
  );
  showEdited();

  function showEdited() {
    fill(notice);
    send.textContent = isEdited() ? 'Send the edit' : 'Let it go';
    undo.hidden = !isEdited();
  }

  function undoEdit() {
    editor.text = unedited;
    showEdited();
    editor.focus();
  }

  /** @param {{whole_call?: boolean, is_confirmed?: boolean}} [options] */
  async function release(options = {}) {
    const answer = await act('break/release', { text: isEdited() ? editor.text : null, ...options });
    if (!answer?.warning) return;
    const anyway = h('button', { onclick: () => release({ ...options, is_confirmed: true }) }, 'Send it anyway');
    fill(
      notice,
      h(
        'div',
        { class: 'box row warning', role: 'alert' },
        h('span', { class: 'grow' }, sentence(answer.warning)),
        anyway,
      ),
    );
    anyway.focus();
  }

  /** @param {Event} event */
  function inject(event) {
    event.preventDefault();
    return act('break/inject', { action: fault.value });
  }

  /**
   * @param {string} path
   * @param {object} input
   * @returns {Promise<{warning?: string} | null>}
   */
  async function act(path, input) {
    try {
      const answer = await post(path, { id, ...input });
      await refreshBreakState();
      return answer;
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      fill(notice, errorBox(error.message));
      return null;
    }
  }

  return { element, release, edit: editor.focus, chooseFault: () => fault.focus() };
}

/** @param {HeldDetail} item */
function context({ target, dialect, status, headers }) {
  const rows = headers.map(([name, value]) => [h('dt', {}, name), h('dd', {}, value)]);
  return h(
    'details',
    {},
    h(
      'summary',
      {},
      h('code', {}, target),
      h('span', { class: 'faint' }, ` · ${dialect}${status ? ` · HTTP ${status}` : ''}`),
    ),
    h('dl', { class: 'facts' }, rows),
  );
}
