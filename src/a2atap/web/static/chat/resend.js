// The dialog in which a recorded call is edited and sent again.
import { openDialog } from '../components/dialog.js';
import { createEditor } from '../components/editor.js';
import { errorBox } from '../components/notices.js';
import { ApiError, get } from '../core/api.js';
import { fill, h } from '../core/dom.js';
import { field, headersField } from './field.js';
import { createPlaceholders } from './placeholders.js';
import { createTurn } from './turn.js';

/**
 * @typedef {{verb: string, url: string, headers: string, body: string | null, body_placeholders: string[],
 *   has_message_id: boolean}} Draft
 */

/** @param {string} row The id of a call, or of a row that leads to one, such as a delegation. */
export async function openResend(row) {
  /** @type {{id: string, draft: Draft, is_through_tap: boolean}} */
  const { id, draft, is_through_tap } = await get('resend/draft', { id: row });
  const placeholders = createPlaceholders();
  const plain = { class: 'mono', spellcheck: 'false', autocomplete: 'off', oninput: findPlaceholders };
  const verb = h('input', { ...plain, value: draft.verb, size: 7, required: true });
  const url = h('input', { ...plain, value: draft.url, required: true });
  const headers = h('textarea', { ...plain, rows: 5, wrap: 'off' }, draft.headers);
  const body = createEditor('Body', { onInput: findPlaceholders });
  body.text = draft.body ?? '';
  const recordedBody = body.text;
  const isNewMessage = h('input', { type: 'checkbox', checked: true });
  const button = h('button', { class: 'primary', title: 'Ctrl-Enter' }, 'Send');
  const reply = h('div');
  /** @type {ReturnType<typeof createTurn> | undefined} */
  let turn;

  function findPlaceholders() {
    const inBody = draft.body === null ? draft.body_placeholders.join('\n') : body.text;
    placeholders.find({ URL: url.value, headers: headers.value, body: inBody });
  }

  /** @param {SubmitEvent} event */
  async function send(event) {
    event.preventDefault();
    if (button.ariaDisabled) return;
    button.ariaDisabled = 'true';
    fill(reply, (turn = createTurn()).element);
    reply.scrollIntoView({ block: 'nearest' });
    const request = {
      id,
      verb: verb.value,
      url: url.value,
      headers: headers.value,
      body: body.text === recordedBody ? null : body.text,
      fillings: placeholders.values(),
      needs_tap: is_through_tap,
      new_message_id: isNewMessage.checked,
    };
    try {
      await turn.run('resend/send', request);
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      fill(reply, errorBox(error.message));
    }
    button.ariaDisabled = null;
    reply.scrollIntoView({ block: 'nearest' });
  }

  const route = is_through_tap ? 'through the running tap' : 'straight to the server';
  const form = h(
    'form',
    { class: 'stack', onsubmit: send },
    h('div', { class: 'request-line' }, field('Method', verb), field('URL', url)),
    headersField(headers),
    draft.body === null
      ? h('p', { class: 'faint' }, 'The body is binary or too large to edit. It is sent as it was recorded.')
      : field('Body', body.element),
    placeholders.element,
    h(
      'div',
      { class: 'row' },
      draft.has_message_id && h('label', {}, isNewMessage, 'Use a new messageId'),
      h('span', { class: 'faint grow' }, `A call to the recorded URL goes ${route}, and is recorded.`),
      button,
    ),
  );
  form.onkeydown = (event) => {
    if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  };
  findPlaceholders();
  const dialog = openDialog(`Edit ${id} and send it again`, h('div', { class: 'stack' }, form, reply));
  dialog.classList.add('resend');
  dialog.addEventListener('close', () => turn?.stop());
  reply.addEventListener('click', ({ target }) => {
    if (target instanceof Element && target.matches('footer a')) dialog.close();
  });
}

/** @type {import('../detail/actions.js').DetailAction} */
export const RESEND_ACTION = {
  label: 'Edit and resend',
  key: 'e',
  appliesTo: ({ calls }) => calls.length > 0,
  run: (_, { calls: [[call]] }) => openResend(call),
};
