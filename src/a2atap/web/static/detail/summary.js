// The top of the detail pane: the row's facts, and how its time was spent.
import { elapsed, line } from '../components/labels.js';
import { h } from '../core/dom.js';
import { keyedRows } from './rows.js';

/** @import { Label, Line } from '../components/labels.js' */
/** @import { Subject, Summary } from './view.js' */

const FACTS_THAT_ARE_IDS = ['delegation', 'parent', 'call', 'task_id'];
const WIDEST_SHORT_FACT = 18;

/** @param {Subject} subject */
export function createFacts({ linkOf }) {
  const [facts, shares] = [h('dl', { class: 'summary-facts' }), h('div')];
  const drawFacts = keyedRows(facts, ([name]) => name, drawFact);
  const drawShares = keyedRows(shares, () => 'shares', timeShares);

  /** @param {[string, Line, boolean]} fact */
  function drawFact([name, value]) {
    const labels = FACTS_THAT_ARE_IDS.includes(name)
      ? value.map(([text]) => /** @type {Label} */ ([text, 'id']))
      : value;
    const isLong = value.map(([text]) => text).join('').length > WIDEST_SHORT_FACT;
    const term = h('dt', {}, name.replace('_', ' '));
    return h(
      'div',
      { class: isLong && 'long' },
      term,
      h(
        'dd',
        { class: name === 'task_id' && 'task' },
        line(labels, name === 'task_id' ? (id) => linkOf(`task:${id}`) : linkOf),
      ),
    );
  }

  return {
    element: h('div', {}, facts, shares),
    /** @param {Summary} summary */
    draw({ detail }) {
      drawShares(detail.time_shares.length ? [detail.time_shares] : []);
      return drawFacts(detail.facts);
    },
  };
}

/** @param {Summary['detail']['time_shares']} shares */
function timeShares(shares) {
  const total = shares.reduce((sum, { seconds }) => sum + seconds, 0);
  const bar = shares.map(({ cause, seconds }) => h('i', { class: `share-${cause}`, style: { flex: seconds / total } }));
  const legend = shares.map(({ cause, label, seconds }) =>
    h('span', {}, h('i', { class: `share-${cause}` }), h('span', { class: 'faint' }, label), ` ${elapsed(seconds)}`),
  );
  return h('div', { class: 'shares' }, h('div', { class: 'share-bar' }, bar), h('div', { class: 'row' }, legend));
}
