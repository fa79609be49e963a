// The results of checks, as a probe or a scenario gives them.
import { h } from '../core/dom.js';
import { line, pill } from './labels.js';

/** @import { Label, Line } from './labels.js' */
/** @import { LinkOf } from './findings.js' */
/**
 * A `CheckView`, from `describe_check` of the view model.
 * @typedef {{status: Label, name: string, message: string, duration: string, place: string, excerpt: string,
 *   facts: [string, string][], evidence: Line[]}} Check
 */

/** @param {Label[]} tally */
export function tallyView(tally) {
  return h('div', { class: 'tally row' }, tally.map(pill));
}

/**
 * Returns an item for a `ul` of the class "checks".
 * @param {Check} check
 * @param {LinkOf} [linkOf]
 */
export function checkView({ status, name, message, duration, place, excerpt, facts, evidence }, linkOf) {
  const details = [
    message && h('p', { class: ['good', 'faint'].includes(status[1]) && 'faint' }, message),
    excerpt && h('pre', {}, excerpt),
    facts.length > 0 &&
      h(
        'dl',
        { class: 'facts' },
        facts.map(([heading, text]) => [h('dt', {}, heading), h('dd', {}, text)]),
      ),
    evidence.map((labels) => h('p', { class: 'mono' }, line(labels, linkOf))),
    place && status[1] !== 'good' && h('p', { class: 'faint mono' }, place),
  ];
  return h('li', {}, pill(status), h('div', {}, h('bdi', {}, name), details), h('span', { class: 'faint' }, duration));
}
