// Answers the views' requests from the data in the page, as the server would. `web/export` wrote that data.
import { escapeControls } from '../components/content/text.js';
import { ApiError, useBackend } from '../core/api.js';
import { tableOfContents, valueAt } from './blocks.js';

/** @import { Traffic } from '../detail/traffic.js' */
/** @typedef {{size: number, slices: number[]}} List Each slice has `size` rows, except the last. */
/** @typedef {{lists: Record<string, List>, summary: number, graph: number, findings: number, subjects: number}} Run */
/** @typedef {{title: string, entries: {number: number}[], legend: string[][], runs: Record<number, Run>}} Contents */
/** @typedef {{run: number, id: string, row: string, view: string, first: number, count: number}} Asked */

/** The order of a subject's numbers, as in `Answers`. */
const TABS = ['summary', 'content', 'findings', 'events', 'traffic'];

/** @type {Map<Run, Map<string, (number | null)[]>>} */
const subjectsByRun = new Map();

/** @type {Record<string, (asked: Asked, run: Run, contents: Contents) => unknown>} */
const ENDPOINTS = {
  status: (_, __, { title }) => ({ title, run: null, tap: null }),
  'watch/changes': (_, __, { entries }) => ({ version: 'export', runs: entries }),
  'watch/run': ({ row }, _, contents) => runOfRow(row, contents),
  'watch/rows': async (asked, run, { legend }) => ({ ...(await listSlice(run.lists[asked.view], asked)), legend }),
  'watch/summary': (_, run) => valueAt(run.summary),
  'watch/findings': async (_, run) => ({ value: await valueAt(run.findings) }),
  'diagrams/graph': (_, run) => valueAt(run.graph),
  'diagrams/steps': (asked, run) => listSlice(run.lists.steps, asked),
  detail: ({ id }, run) => tabOf(run, id, 'summary'),
  'detail/content': async (asked, run) => pageOf(await tabOf(run, asked.id, 'content'), asked),
  'detail/events': async (asked, run) => pageOf(await tabOf(run, asked.id, 'events'), asked),
  'detail/traffic': async (asked, run) => trafficPage(await tabOf(run, asked.id, 'traffic'), asked),
  'detail/findings': async ({ id }, run) => ({ value: await tabOf(run, id, 'findings') }),
};

export function useEmbeddedData() {
  useBackend({
    isLive: false,
    async get(path, query, signal) {
      /** @type {Contents} */
      const contents = await tableOfContents();
      const asked = /** @type {Asked} */ (query);
      const answer = await ENDPOINTS[path](asked, contents.runs[asked.run], contents);
      signal?.throwIfAborted();
      return answer;
    },
  });
}

/**
 * @param {List} list
 * @param {Asked} asked
 */
async function listSlice({ size, slices }, { first, count }) {
  const start = Math.min(Math.floor(first / size), slices.length - 1);
  const end = Math.max(Math.ceil((first + count) / size), start + 1);
  const found = await Promise.all(slices.slice(start, end).map(valueAt));
  const offset = first - start * size;
  return { ...found[0], rows: found.flatMap(({ rows }) => rows).slice(offset, offset + count) };
}

/** @param {Run} run */
async function subjectsOf(run) {
  const subjects = subjectsByRun.get(run) ?? new Map(await valueAt(run.subjects));
  subjectsByRun.set(run, subjects);
  return subjects;
}

/**
 * @param {string} row
 * @param {Contents} contents
 */
async function runOfRow(row, { entries, runs }) {
  for (const { number } of entries.toReversed()) if ((await subjectsOf(runs[number])).has(row)) return number;
  return null;
}

/**
 * @param {Run} run
 * @param {string} id
 * @param {string} tab
 */
async function tabOf(run, id, tab) {
  const number = (await subjectsOf(run)).get(id)?.[TABS.indexOf(tab)];
  if (typeof number === 'number') return valueAt(number);
  const command = id.startsWith('agent:') ? 'a2atap query calls' : `a2atap show ${escapeControls(id)}`;
  throw new ApiError(`the export does not have this. If it was left out for the size limit, \`${command}\` has it.`);
}

/**
 * @param {{rows: unknown[]}} whole
 * @param {Asked} asked
 */
function pageOf(whole, { first, count }) {
  return { ...whole, rows: whole.rows.slice(first, first + count) };
}

/**
 * @param {Traffic} whole
 * @param {Asked} asked
 */
function trafficPage(whole, { first, count }) {
  const messages = Object.entries(whole.messages).map(([side, message]) => [
    side,
    side.endsWith('request') ? message : { ...message, pieces: message.pieces.slice(first, first + count) },
  ]);
  return { ...whole, messages: Object.fromEntries(messages) };
}
