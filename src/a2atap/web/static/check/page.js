// The Check page: one tab for a pasted document, and one for a running agent.
import { createTabs } from '../components/tabs.js';
import { h } from '../core/dom.js';
import { addShortcuts } from '../core/keys.js';
import { linkWith, navigate } from '../core/router.js';
import { createDocumentCheck } from './document.js';
import { createProbe } from './probe.js';

/**
 * @typedef {object} CheckTab
 * @property {HTMLElement} element
 * @property {(params: URLSearchParams) => void} update
 * @property {() => void} focus
 * @property {() => void} save
 */

const TABS = [
  { name: 'document', title: 'A document' },
  { name: 'probe', title: 'A running agent' },
];

/** @returns {import('../core/shell.js').Page} */
export function createCheckPage() {
  const [documentCheck, probe] = [createDocumentCheck(), createProbe()];
  const tabs = createTabs('What to check', (tab) => navigate(linkWith({ tab })));
  let shown = documentCheck;
  return {
    element: h('div', { class: 'check-page pane' }, tabs.element, documentCheck.element, probe.element),
    enter(signal) {
      addShortcuts(
        [
          { keys: ['e'], help: 'Edit the document or the URL', run: () => shown.focus() },
          { keys: ['s'], help: 'Save the result as an HTML file', run: () => shown.save() },
          { keys: ['ArrowUp', 'ArrowDown'], help: 'Move through the findings' },
          { keys: ['Enter'], help: "Go to a finding's line" },
        ],
        signal,
      );
    },
    update(params) {
      const tab = params.get('tab') ?? (params.has('url') ? 'probe' : 'document');
      shown = tab === 'probe' ? probe : documentCheck;
      tabs.draw(TABS, shown === probe ? 'probe' : 'document');
      for (const each of [documentCheck, probe]) each.element.hidden = each !== shown;
      shown.update(params);
    },
  };
}
