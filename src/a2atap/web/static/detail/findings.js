// The Findings tab. Finding them takes a pass over the whole run, so nothing asks for them until it is chosen.
import { findingsView } from '../components/findings.js';
import { loadingState } from '../components/notices.js';
import { get } from '../core/api.js';
import { h } from '../core/dom.js';
import { keyedRows } from './rows.js';

/** @import { FindingList } from '../components/findings.js' */
/** @import { Subject, View } from './view.js' */

/**
 * @param {Subject} subject
 * @returns {View}
 */
export function createFindingsView({ id, summary: { run }, linkOf, signal }) {
  const [list, waiting] = [h('div'), loadingState('Judging the run…')];
  /** @type {(list: FindingList, old?: HTMLElement) => HTMLElement} */
  const draw = (found, old) => {
    const view = findingsView(found, linkOf);
    view.querySelector('details')?.toggleAttribute('open', Boolean(old?.querySelector('details[open]')));
    return view;
  };
  const drawRows = keyedRows(list, () => 'findings', draw);
  return {
    element: h('div', {}, list, waiting),
    async refresh() {
      const { value, is_behind } = await get('detail/findings', { id, run }, signal);
      waiting.hidden = Boolean(value);
      return drawRows(value ? [value] : []) && !is_behind;
    },
  };
}
