// The delegations, model calls and tool calls as a tree, each with a bar that says where its time went.
import { elapsed, line } from '../components/labels.js';
import { fill, h } from '../core/dom.js';
import { createListPanel } from './list-panel.js';
import { createScale } from './waterfall.js';

/** @import { Label } from '../components/labels.js' */
/**
 * @typedef {import('./waterfall.js').Timed & {id: string, depth: number, peer: string, text: string, outcome: Label,
 *   duration: number | null, tokens: string, silence: [call: string, seconds: number, brief: Label, full: Label] | null
 * }} TreeRow
 */

const DEEPEST_INDENT = 8;
/** How often the bars of unfinished rows grow, in milliseconds. */
const CLOCK = 1000;

/** @type {import('./panel.js').CreatePanel} */
export function createTreePanel(select) {
  const [axis, legend] = [h('div', { class: 'track axis' }), h('span', { class: 'legend grow' })];
  const origin = h('span', { class: 'faint' });
  const align = h('input', { type: 'checkbox' });
  const titles = ['outcome', 'tokens', 'took'].map((title) => h('span', { class: title }, title));
  /** @type {Map<string, string>} */
  let causes = new Map();
  let scale = createScale([], false);
  let [hasUnfinished, isLive, refreshedAt] = [false, false, 0];

  const panel = createListPanel({
    name: 'tree',
    noun: 'delegations',
    select,
    heading: h('div', { class: 'columns' }, h('span', {}, 'who was asked, and what'), axis, titles),
    footer: [origin, legend, h('label', { title: 'Start every outermost delegation at zero' }, align, 'align starts')],
    /** @param {TreeRow[]} visible */
    beforeDraw(visible, slice) {
      [scale, causes] = [createScale(visible, align.checked), new Map(slice.legend)];
      hasUnfinished = visible.some((row) => row.duration === null);
      if (visible.some((row) => row.tokens)) panel.element.classList.add('with-tokens');
      fill(axis, visible.length > 0 && scale.ticks());
      fill(origin, scale.origin && `the axis starts at ${scale.origin}`);
      fill(
        legend,
        slice.legend.map(([cause, label]) => h('span', {}, h('i', { 'data-cause': cause }), label)),
      );
    },
    draw: (row, selected) =>
      h(
        'div',
        { class: row.outcome[1] === 'bad' ? 'columns broke' : 'columns' },
        treeLabel(row),
        h('div', { class: 'track' }, scale.bar(row, causes, selected?.at)),
        h('span', { title: row.outcome[0] }, line([row.outcome])),
        h('span', { class: 'tokens', title: row.tokens && `tokens ${row.tokens}` }, row.tokens),
        h('span', { class: 'took' }, row.duration === null ? '…' : elapsed(row.duration)),
      ),
  });

  align.onchange = panel.redraw;

  return {
    ...panel,
    show(view) {
      isLive = view.isLive;
      return panel.show(view);
    },
    refresh() {
      refreshedAt = performance.now();
      return panel.refresh();
    },
    isBehind: () => panel.isBehind() || (isLive && hasUnfinished && performance.now() > refreshedAt + CLOCK),
  };
}

/** @param {TreeRow} row */
function treeLabel({ id, depth, peer, text, silence }) {
  return h(
    'span',
    { class: depth ? 'label nested' : 'label', title: text, style: { '--depth': Math.min(depth, DEEPEST_INDENT) } },
    h('small', {}, id),
    ' ',
    h('bdi', { class: 'strong' }, peer),
    ' ',
    silence && [h('bdi', { class: `pill ${silence[2][1]}`, title: silence[3][0] }, silence[2][0]), ' '],
    h('bdi', {}, text),
  );
}
