// Checks a card or a manifest while it is typed. The text is kept nowhere but in the editor.
import { cardView } from '../components/card.js';
import { tallyView } from '../components/checks.js';
import { createEditor } from '../components/editor.js';
import { acceptFiles, download } from '../components/files.js';
import { pluralize } from '../components/labels.js';
import { emptyState, load, toast } from '../components/notices.js';
import { fill, h } from '../core/dom.js';
import { linkWith, navigate } from '../core/router.js';
import { post } from '../core/server.js';
import { lineFindingsView } from './line-findings.js';
import { KINDS } from './kinds.js';

/**
 * A `CheckedDocument` of the server.
 * @typedef {{kind: string, findings: import('./line-findings.js').LineFinding[], left_out: number, report: string,
 *   tally: import('../components/labels.js').Label[], card: import('../components/card.js').Card | null,
 *   fetchable: Record<string, string>}} Checked
 */

const TYPING_PAUSE = 250;
const LARGEST_FILE = 2 ** 20;

/** @returns {import('./page.js').CheckTab} */
export function createDocumentCheck() {
  /** @type {Checked | null} */
  let checked = null;
  /** @type {Record<string, string>} */
  let fetched = {};
  let [timer, edits, isChecking] = [0, 0, false];

  const editor = createEditor('Document', {
    placeholder: 'Paste or drop a card or a manifest.',
    onInput: () => changed(TYPING_PAUSE),
  });
  const detected = h('option', { value: '' });
  /** @type {HTMLSelectElement} */
  const kind = h(
    'select',
    { 'aria-label': 'Kind of document', onchange: () => navigate(linkWith({ kind: kind.value })) },
    detected,
    KINDS.map(({ name, title }) => h('option', { value: name }, title)),
  );
  const saveButton = h('button', { onclick: save }, 'Save as HTML');
  const tally = h('div', { class: 'grow', role: 'status' });
  const results = h('div', { class: 'scroll padded stack' });
  const element = h('div', { class: 'split grow' });
  const clear = h('button', { onclick: () => start('') }, 'Clear');
  fill(
    element,
    h(
      'div',
      { class: 'pane' },
      h('div', { class: 'toolbar' }, kind, acceptFiles(element, 'Open a file…', open), clear),
      editor.element,
    ),
    h('div', { class: 'pane side' }, h('div', { class: 'toolbar' }, tally, saveButton), results),
  );

  /** @param {File} file */
  async function open(file) {
    if (file.size > LARGEST_FILE) toast('This file is too large to check here. Use the command line.', 'bad');
    else start(await file.text());
  }

  /** @param {string} text */
  function start(text) {
    [editor.text, fetched] = [text, {}];
    changed();
  }

  function changed(pause = 0) {
    [checked, saveButton.disabled] = [null, true];
    edits++;
    clearTimeout(timer);
    timer = window.setTimeout(check, pause);
  }

  /** Sends one request at a time, so that a slow document can't make a queue on the server. */
  async function check() {
    if (isChecking) return;
    isChecking = true;
    await load(results, async () => {
      try {
        return draw(await latestResult());
      } catch (error) {
        fill(tally);
        editor.mark([]);
        throw error;
      } finally {
        isChecking = false;
      }
    });
  }

  /** @returns {Promise<Checked | null>} */
  async function latestResult() {
    if (!editor.text.trim()) return null;
    const sent = edits;
    const request = post('check/document', { text: editor.text, kind: kind.value || null, fetched });
    await Promise.allSettled([request]);
    return sent === edits ? request : latestResult();
  }

  /** @param {Checked | null} result */
  function draw(result) {
    [checked, saveButton.disabled] = [result, !result];
    const found = kind.value ? undefined : KINDS.find(({ name }) => name === result?.kind);
    detected.textContent = found ? `${found.title} (detected)` : 'Detect the kind';
    fill(tally, result && tallyView(result.tally));
    if (!result) return welcome();
    // The worst finding on a line comes first, and gives it its mark.
    const firsts = result.findings.filter(
      ({ line }, index, all) => all.findIndex((each) => each.line === line) === index,
    );
    editor.mark(firsts.map(({ line, status, message }) => ({ line, tone: status[1], message })));
    return [
      lineFindingsView(result.findings, editor.goTo),
      result.left_out > 0 &&
        h('div', { class: 'faint' }, `The saved file has ${pluralize(result.left_out, 'more finding')}.`),
      fetchOffer(result.fetchable),
      result.card && h('div', { class: 'box' }, cardView(result.card)),
    ];
  }

  function welcome() {
    const samples = KINDS.map(({ title, sample }) => {
      const onclick = () => {
        navigate(linkWith({ kind: null }));
        start(sample);
        editor.goTo(1);
      };
      return h('button', { onclick }, title);
    });
    return emptyState(
      'Nothing to check yet',
      h('p', {}, 'Findings appear here, and at their lines, as you type. The text is not stored. Or try a sample:'),
      h('div', { class: 'row samples' }, samples),
    );
  }

  /** @param {Record<string, string>} fetchable */
  function fetchOffer(fetchable) {
    const [uris, urls] = [Object.keys(fetchable), Object.values(fetchable)];
    const label = urls.length === 1 ? 'Fetch this manifest' : `Fetch these ${urls.length} manifests`;
    const button = h(
      'button',
      { class: 'fetch' },
      h('span', { class: 'strong' }, `${label}, and check the params`),
      urls.map((url) => h('code', {}, url)),
    );
    button.onclick = async () => {
      button.disabled = true;
      fetched = await post('check/manifests', { uris }).finally(() => (button.disabled = false));
      changed();
    };
    return urls.length > 0 && button;
  }

  function save() {
    if (checked) download(`a2atap-${checked.kind}.html`, checked.report);
  }

  changed();
  return {
    element,
    save,
    focus: editor.focus,
    update(params) {
      const chosen = KINDS.find(({ name }) => name === params.get('kind'))?.name ?? '';
      if (chosen !== element.dataset.kind) changed();
      kind.value = element.dataset.kind = chosen;
    },
  };
}
