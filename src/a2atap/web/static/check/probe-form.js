// The form that says which agent to probe, and how. Its headers are sent with the request, and kept nowhere else.
import { field, headersField } from '../chat/field.js';
import { h } from '../core/dom.js';

/** @import { Child } from '../core/dom.js' */

const QUICK = 'Fetches the card, sends one real message, and makes two more requests at most.';
const FULL =
  'Sends many real messages to each interface, and starts and cancels tasks. ' +
  'The agent may act on them, and they may cost money. Push notifications are tested only on this machine.';

/** @param {(request: {url: string}) => unknown} onSubmit Is given a `ProbeRequest` of the server. */
export function createProbeForm(onSubmit) {
  const plain = { autocomplete: 'off', spellcheck: 'false' };
  const url = h('input', { ...plain, required: true, pattern: '.*\\S.*', placeholder: 'http://localhost:9000' });
  const headers = h('textarea', { ...plain, rows: 2, class: 'mono', placeholder: 'Authorization: Bearer …' });
  const quick = h('input', { type: 'radio', name: 'depth', checked: true });
  const full = h('input', { type: 'radio', name: 'depth' });
  const protocol = h(
    'select',
    {},
    h('option', { value: '' }, 'All that the card offers'),
    ['1.0', '0.3'].map((version) => h('option', {}, version)),
  );
  const text = h('input', { ...plain, placeholder: 'A request for a one-word reply' });
  const slowText = h('input', { ...plain, placeholder: 'For subscribe and cancel, in the full probe' });
  const hosts = h('input', { ...plain, placeholder: "Only the card's own host" });
  const timeout = h('input', { type: 'number', required: true, value: 30, min: 0.1, max: 3600, step: 'any' });
  const retries = h('input', { type: 'number', required: true, value: 0, min: 0, max: 10 });
  const [strict, recorded] = [h('input', { type: 'checkbox' }), h('input', { type: 'checkbox' })];
  const submit = h('button', { class: 'primary' }, 'Start the probe');

  const element = h(
    'form',
    { class: 'scroll padded stack' },
    field("The agent's URL", url),
    headersField(headers),
    h(
      'div',
      { class: 'stack', role: 'radiogroup', 'aria-label': 'Depth' },
      choice(quick, 'Quick', h('span', { class: 'faint' }, QUICK)),
      choice(full, 'Full', h('span', { class: 'warning' }, FULL)),
    ),
    h(
      'details',
      {},
      h('summary', {}, 'Options'),
      h(
        'div',
        { class: 'stack' },
        field('Version of A2A (--protocol)', protocol),
        field('The message to send (--text)', text),
        field('A message that takes a while (--slow-text)', slowText),
        field('Other hosts that may be called (--allow-host)', hosts),
        field('Seconds to wait for a call (--timeout)', timeout),
        field('Repeats of a check that got no answer (--retries)', retries),
        h('label', {}, strict, 'Fail on warnings too'),
        h('label', {}, recorded, 'Record the calls as a run, with credentials redacted'),
      ),
    ),
    submit,
  );
  element.onsubmit = (event) => {
    event.preventDefault();
    const request = {
      url: url.value.trim(),
      headers: headers.value,
      is_full: full.checked,
      protocol: protocol.value || null,
      text: text.value,
      slow_text: slowText.value,
      allowed_hosts: hosts.value,
      timeout: timeout.valueAsNumber,
      retries: retries.valueAsNumber,
      fails_on_warnings: strict.checked,
      is_recorded: recorded.checked,
    };
    onSubmit(request);
  };
  return { element, url, submit };
}

/**
 * @param {HTMLElement} radio
 * @param {string} title
 * @param {Child} explanation
 */
function choice(radio, title, explanation) {
  return h('label', { class: 'choice box' }, radio, h('span', { class: 'strong' }, title), explanation);
}
