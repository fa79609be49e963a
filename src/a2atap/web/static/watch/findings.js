// The findings of a whole run. What broke comes first, and routine notes are folded, as `a2atap lint` has them.
import { findingsView } from '../components/findings.js';
import { loadingState } from '../components/notices.js';
import { get, isLive, latestOnly } from '../core/api.js';
import { fill, h } from '../core/dom.js';
import { linkWith } from '../core/router.js';
import { noMatches } from './empty.js';
import { hasText } from './rows.js';

/** @import { FindingList } from '../components/findings.js' */

const AT_A_TIME = 200;

/** @type {import('./panel.js').CreatePanel} */
export function createFindingsPanel() {
  const element = h('div', { class: 'scroll padded stack run-findings', tabindex: 0, 'aria-label': 'Findings' });
  const nextSignal = latestOnly();
  let [run, filter, limit, drawn, isBehind] = [0, '', AT_A_TIME, '', false];

  async function refresh() {
    /** @type {{value: FindingList | null, is_behind?: boolean}} */
    const { value, is_behind } = await get('watch/findings', { run, q: isLive() ? filter : '' }, nextSignal());
    isBehind = Boolean(is_behind);
    const wanted = JSON.stringify([value, filter, limit]);
    if (wanted === drawn) return;
    drawn = wanted;
    const wasUnfolded = element.querySelector('details')?.open;
    fill(element, value ? draw(isLive() ? value : searched(value, filter)) : loadingState('Judging the run…'));
    element.querySelector('details')?.toggleAttribute('open', Boolean(wasUnfolded || filter));
  }

  /** @param {FindingList} list */
  function draw({ findings, routine, routine_line }) {
    if (filter && !findings.length && !routine.length) return noMatches();
    const shown = { findings: findings.slice(0, limit), routine: routine.slice(0, limit), routine_line };
    const showMore = () => {
      limit += AT_A_TIME;
      return refresh();
    };
    return [
      findingsView(shown, (row) => linkWith({ run, row })),
      Math.max(findings.length, routine.length) > limit && h('button', { onclick: showMore }, 'Show more findings'),
    ];
  }

  return {
    element,
    refresh,
    isBehind: () => isBehind,
    async show(view) {
      if (view.run === run && view.filter === filter && drawn) return;
      [run, filter, limit] = [view.run, view.filter, AT_A_TIME];
      await refresh();
    },
  };
}

/**
 * @param {FindingList} list
 * @param {string} text
 */
function searched(list, text) {
  if (!text) return list;
  const findings = [...list.findings, ...list.routine].filter(({ rule, message }) => hasText([rule, message], text));
  return { ...list, findings, routine: [] };
}
