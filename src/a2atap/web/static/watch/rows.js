// Gets the rows of a list. The export has no query engine, so there a filter is a search of the text that the rows show.
import { get, isLive } from '../core/api.js';

/** @typedef {{run: number, view: string, q: string}} ListQuery */
/**
 * @template Row
 * @typedef {object} ListSlice
 * @property {number} total
 * @property {Row[]} rows
 * @property {string[]} headings
 * @property {[cause: string, label: string][]} legend
 * @property {boolean} [is_working] The run is still being searched, so rows are missing.
 * @property {boolean} [is_behind]
 */
/** @typedef {{id: string, index: number, at: number | null}} Position */

/**
 * Whether any text in a value has the wanted text, in any case.
 * @param {unknown} value
 * @param {string} wanted
 * @returns {boolean}
 */
export function hasText(value, wanted) {
  if (typeof value === 'string') return value.toLowerCase().includes(wanted.toLowerCase());
  return typeof value === 'object' && Object.values(value ?? {}).some((each) => hasText(each, wanted));
}

/**
 * @param {ListQuery} query
 * @param {number} first
 * @param {number} count
 * @param {AbortSignal} [signal]
 * @returns {Promise<ListSlice<any>>}
 */
export async function getRows(query, first, count, signal) {
  if (isLive() || !query.q) return get('watch/rows', { ...query, first, count }, signal);
  const all = await getRows({ ...query, q: '' }, 0, Infinity);
  const found = all.rows.filter(({ id, peer, text, outcome, cells }) =>
    hasText(cells?.flat().map((/** @type {string[]} */ [shown]) => shown) ?? [id, peer, text, outcome[0]], query.q),
  );
  return { ...all, total: found.length, rows: found.slice(first, first + count).map((row) => ({ ...row, depth: 0 })) };
}

/**
 * Finds a row, or the one that it belongs to, in a list.
 * @param {ListQuery} query
 * @param {string} row
 * @returns {Promise<{value: Position | null, is_working?: boolean}>}
 */
export async function getPosition(query, row) {
  if (isLive()) return get('watch/position', { ...query, row });
  const { rows } = await getRows(query, 0, Infinity);
  for (let wanted = row; wanted; wanted = (await get('detail', { id: wanted, run: query.run })).detail.within) {
    const index = rows.findIndex(({ id }) => id === wanted);
    if (index >= 0) return { value: { id: wanted, index, at: null } };
  }
  return { value: null };
}
