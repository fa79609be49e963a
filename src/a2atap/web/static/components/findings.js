// Lint findings, with their fixes.
import { h } from '../core/dom.js';
import { line, pill } from './labels.js';

/** @import { Label } from './labels.js' */
/**
 * A `FindingSummary` of the view model. Its fix ends with the section of the specification.
 * @typedef {{severity: Label, rule: string, at_fault: string, calls: string, count: number, message: string,
 *   fix: string | null}} Finding
 */
/** @typedef {{findings: Finding[], routine: Finding[], routine_line: string}} FindingList From `list_findings`. */
/** @typedef {(id: string) => string | undefined} LinkOf */

/**
 * @param {Finding} finding
 * @param {LinkOf} [linkOf] Gives the URL that the id of a call leads to.
 */
export function findingView({ severity, rule, at_fault, calls, count, message, fix }, linkOf) {
  const ids = calls.split(/(c\d+)/).map((text, index) => /** @type {Label} */ ([text, index % 2 ? 'id' : 'faint']));
  return h(
    'article',
    { class: 'finding box' },
    h(
      'div',
      { class: 'row' },
      pill(severity),
      h('code', { class: 'strong' }, rule),
      at_fault && h('bdi', { class: 'faint', title: 'At fault' }, at_fault),
      calls && h('span', {}, line(ids, linkOf)),
      count > 1 && h('span', { class: 'faint' }, `×${count.toLocaleString('en')}`),
    ),
    h('p', {}, message),
    fix && h('p', { class: 'faint' }, h('span', { class: 'strong' }, 'Fix: '), fix),
  );
}

/**
 * @param {FindingList} list
 * @param {LinkOf} [linkOf]
 */
export function findingsView({ findings, routine, routine_line }, linkOf) {
  /** @param {Finding[]} some */
  const draw = (some) => some.map((finding) => findingView(finding, linkOf));
  return h(
    'div',
    { class: 'findings stack' },
    draw(findings),
    !findings.length && h('div', { class: 'good' }, routine.length ? 'No errors or warnings.' : 'No findings.'),
    routine.length > 0 &&
      h('details', {}, h('summary', { class: 'faint' }, routine_line), h('div', { class: 'stack' }, draw(routine))),
  );
}
