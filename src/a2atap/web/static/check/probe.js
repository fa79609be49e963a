// Probes a running agent, and shows each result as it comes.
import { checkView, tallyView } from '../components/checks.js';
import { download } from '../components/files.js';
import { emptyState, errorBox } from '../components/notices.js';
import { ApiError, isAbort } from '../core/api.js';
import { fill, h } from '../core/dom.js';
import { linkTo, linkWith, navigate } from '../core/router.js';
import { stream } from '../core/server.js';
import { createProbeForm } from './probe-form.js';

/**
 * @typedef {{progress: {done: number, total: number | null, running: string}}
 *   | {check: import('../components/checks.js').Check, tally: import('../components/labels.js').Label[]}
 *   | {report: string, run: number | null}} Update
 */

/** @returns {import('./page.js').CheckTab} */
export function createProbe() {
  let running = new AbortController();
  let [report, linkedUrl] = ['', ''];

  const form = createProbeForm(run);
  const [tally, status] = [h('div'), h('span', { class: 'grow ellipsis faint', role: 'status' })];
  const bar = h('progress', { 'aria-label': 'Checks done', hidden: true });
  const stop = h('button', { hidden: true, onclick: () => running.abort() }, 'Stop');
  const saveButton = h('button', { disabled: true, onclick: save }, 'Save as HTML');
  const onlyProblems = h('input', { type: 'checkbox' });
  const rows = h('ul', { class: 'checks' });
  const results = h(
    'div',
    { class: 'scroll padded stack' },
    emptyState('No probe yet', h('p', {}, "Enter an agent's URL to test how well it keeps to the A2A specification.")),
  );
  onlyProblems.onchange = () => rows.classList.toggle('only-problems', onlyProblems.checked);
  const toolbar = h(
    'div',
    { class: 'toolbar' },
    tally,
    bar,
    status,
    h('label', {}, onlyProblems, 'Only problems'),
    stop,
    saveButton,
  );

  /** @param {{url: string}} request */
  async function run(request) {
    // A login or a query may hold a credential, so such a URL stays out of the page's own.
    linkedUrl = /[@?#]/.test(request.url) ? '' : request.url;
    navigate(linkWith({ tab: 'probe', url: linkedUrl }), { replace: true });
    [running, report] = [new AbortController(), ''];
    [rows, tally, status].forEach((each) => fill(each));
    fill(results, rows);
    setRunning(true);
    try {
      for await (const update of stream('check/probe', request, running.signal)) show(update);
    } catch (error) {
      fill(status, 'Stopped before the end.');
      if (error instanceof ApiError) results.prepend(errorBox(error.message));
      else if (!isAbort(error)) throw error;
    } finally {
      setRunning(false);
    }
  }

  /** @param {boolean} isRunning */
  function setRunning(isRunning) {
    const [from, to] = isRunning ? [form.submit, stop] : [stop, form.submit];
    const hadFocus = document.activeElement === from;
    [form.submit.disabled, saveButton.disabled] = [isRunning, !report];
    stop.hidden = bar.hidden = !isRunning;
    bar.removeAttribute('value');
    if (hadFocus) to.focus();
  }

  /** @param {Update} update */
  function show(update) {
    if ('progress' in update) {
      const { done, total, running } = update.progress;
      if (total) [bar.max, bar.value] = [total, done];
      fill(status, total && `${done} of ${total} done · `, running);
    } else if ('check' in update) {
      const isAtEnd = results.scrollHeight - results.scrollTop - results.clientHeight < 8;
      rows.append(checkView(update.check));
      fill(tally, tallyView(update.tally));
      if (isAtEnd) results.scrollTop = results.scrollHeight;
    } else {
      const { run } = update;
      report = update.report;
      fill(
        status,
        'Finished. ',
        run !== null && h('a', { href: linkTo('watch', { run }) }, `See the calls in run ${run}`),
      );
    }
  }

  function save() {
    if (report) download('a2atap-probe.html', report);
  }

  return {
    element: h(
      'div',
      { class: 'probe split grow' },
      h('div', { class: 'pane side' }, form.element),
      h('div', { class: 'pane' }, toolbar, results),
    ),
    save,
    focus: () => form.url.focus(),
    /** A link only fills in the URL. It never starts a probe. */
    update(params) {
      const url = params.get('url') ?? '';
      if (url !== linkedUrl) form.url.value = linkedUrl = url;
    },
  };
}
