// The recording's runs: the one poll that notices any change, and the switcher.
import { ApiError, Disconnected, get } from '../core/api.js';
import { fill, h } from '../core/dom.js';
import { linkWith, navigate } from '../core/router.js';

/** @typedef {{number: number, kind: string, began: string, status: string, is_live: boolean, flaw: string | null}} Run */
/** @typedef {{version: string, runs: Run[], problem?: string}} Changes The version changes when the recording does. */

/**
 * Returns `known` itself if nothing has changed.
 * @param {Changes | null} known
 * @returns {Promise<Changes>}
 */
export async function getChanges(known) {
  try {
    return (await get('watch/changes', { version: known?.version })) ?? known;
  } catch (error) {
    if (!(error instanceof ApiError) || error instanceof Disconnected) throw error;
    return known?.problem === error.message ? known : { version: '', runs: [], problem: error.message };
  }
}

/**
 * Returns a string that changes when a run does. One that has ended stays the same while another is recorded.
 * @param {Changes} changes
 * @param {number} number
 */
export function versionOf({ version, runs }, number) {
  const run = runs.find((each) => each.number === number);
  return run && !run.is_live ? run.began : version;
}

/** @param {number} run */
export function linkToRun(run) {
  return linkWith({ run, row: null, tab: null });
}

export function createRunSwitcher() {
  const menu = h('select', { 'aria-label': 'Run' });
  menu.onchange = () => navigate(linkToRun(Number(menu.value)));
  const [flaw, news] = [h('span', { class: 'pill warning' }), h('a', { class: 'pill' })];
  let [listed, newestSeen] = ['', 0];

  return {
    element: h('div', { class: 'row' }, menu, flaw, news),
    /**
     * @param {Run[]} runs
     * @param {Run} [shown]
     */
    draw(runs, shown) {
      if (JSON.stringify(runs) !== listed) {
        listed = JSON.stringify(runs);
        fill(
          menu,
          runs.toReversed().map((run) => h('option', { value: run.number }, runTitle(run))),
        );
      }
      if (menu.value !== `${shown?.number}`) menu.value = `${shown?.number}`;
      fill(flaw, shown?.flaw);
      const newest = runs.at(-1)?.number ?? 0;
      if (!newestSeen || shown?.number === newest) newestSeen = newest;
      news.hidden = newest <= newestSeen;
      news.href = linkToRun(newest);
      if (news.text !== `Show the new run ${newest}`) news.text = `Show the new run ${newest}`;
    },
  };
}

/** @param {Run} run */
function runTitle({ number, kind, began, status }) {
  return [`Run ${number}`, kind, began, status !== 'finished' && status].filter(Boolean).join(' · ');
}
