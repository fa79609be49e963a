// Draws how two runs differ, the earlier on the left.
import { pill } from '../components/labels.js';
import { h } from '../core/dom.js';
import { linkTo } from '../core/router.js';

/** @import { Label } from '../components/labels.js' */
/** @typedef {[before: string, differing: string, after: string] | null} Excerpt */
/**
 * @typedef {object} Change
 * @property {Label} change
 * @property {string} what
 * @property {string} peer
 * @property {string} text
 * @property {[string | null, string | null]} rows
 * @property {{path: string, sides: [Excerpt, Excerpt]}[]} differences
 * @property {string[]} notes
 */
/** @typedef {{verdict: Label, changes: Change[], notes: string[]}} Comparison */

/**
 * @param {Comparison} comparison
 * @param {number[]} runs The earlier and the later.
 */
export function drawComparison({ verdict: [verdict, tone], changes, notes }, runs) {
  return [
    h('h3', { class: tone, role: 'status' }, verdict),
    notes.map(drawNote),
    changes.map((change) => drawChange(change, runs)),
  ];
}

/** @param {string} note */
const drawNote = (note) => h('p', { class: 'faint' }, note);

/** @type {(change: Change, runs: number[]) => HTMLElement} */
function drawChange({ change, what, peer, text, rows, differences, notes }, runs) {
  const links = rows.map((row, side) =>
    row
      ? h('a', { href: linkTo('watch', { run: runs[side], row }) }, `${row} in run ${runs[side]}`)
      : h('span', { class: 'faint' }, `Not in run ${runs[side]}`),
  );
  return h(
    'article',
    { class: 'change box' },
    h('header', {}, pill(change), ` ${what} `, h('bdi', { class: 'strong' }, peer), ' ', h('bdi', {}, text)),
    links,
    differences.map(({ path, sides }) => [h('code', {}, path), drawSide('del', sides[0]), drawSide('ins', sides[1])]),
    notes.map(drawNote),
  );
}

/** @type {(tag: 'del' | 'ins', excerpt: Excerpt) => HTMLElement} */
function drawSide(tag, excerpt) {
  if (!excerpt) return h('pre', { class: 'faint' }, 'absent');
  const [before, differing, after] = excerpt;
  return h('pre', { class: tag }, before, h(tag, {}, differing), after);
}
