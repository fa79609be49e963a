// What the tabs of the detail pane have in common.
import { h } from '../core/dom.js';

/** @import { Line } from '../components/labels.js' */
/**
 * @typedef {object} Summary
 * @property {string} kind
 * @property {number} run
 * @property {{title: Line, facts: [string, Line, boolean][], within: string | null,
 *   time_shares: {cause: string, label: string, seconds: number}[]}} detail
 * @property {boolean} is_open
 * @property {[id: string, method: string, isRewritten: boolean][]} calls
 * @property {string | null} url
 */
/**
 * @typedef {object} Subject
 * @property {string} id
 * @property {Summary} summary The latest.
 * @property {(id: string) => string} linkOf
 * @property {AbortSignal} signal Aborts when the pane moves on to another row.
 */
/**
 * @typedef {object} View
 * @property {HTMLElement} element
 * @property {() => Promise<boolean>} refresh Resolves to false if it has to be called again to catch up.
 */

/** @param {[string, string][]} pairs */
export function headerList(pairs) {
  const rows = pairs.map(([name, value]) => [h('dt', {}, name), h('dd', {}, value)]);
  return h('dl', { class: 'facts mono headers' }, rows);
}
