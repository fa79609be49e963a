// What the Watch page says when it has nothing to show, and what to do next.
import { emptyState } from '../components/notices.js';
import { isLive } from '../core/api.js';
import { h } from '../core/dom.js';
import { linkWith } from '../core/router.js';
import { currentStatus } from '../core/status.js';
import { linkToRun } from './runs.js';

const RECORD = 'a2atap record --reverse NAME=URL';

export function noRecording() {
  return emptyState(
    'Nothing has been recorded yet',
    h('p', {}, 'Put the tap in front of an agent, or try the demo. This page shows the run as soon as it starts.'),
    h('pre', {}, `${RECORD}\na2atap demo`),
  );
}

/**
 * @param {string} run
 * @param {number} latest
 */
export function noSuchRun(run, latest) {
  return emptyState(
    `The recording has no run ${run}`,
    h('p', {}, 'It may have been deleted.'),
    h('a', { href: linkToRun(latest) }, `Show run ${latest}, the latest`),
  );
}

export function noMatches() {
  return emptyState('Nothing matches the filter', h('a', { href: linkWith({ q: null }) }, 'Clear the filter'));
}

/**
 * @param {string} noun In the plural.
 * @param {import('./panel.js').WatchView} view
 */
export function noRows(noun, view) {
  if (!view.isLive) {
    const advice = [h('p', {}, 'Choose another view or run, or record a new one:'), h('pre', {}, RECORD)];
    return emptyState(`This run has no ${noun}`, isLive() && advice);
  }
  const { tap } = currentStatus();
  if (tap?.run !== view.run) {
    return emptyState(`No ${noun} yet`, h('p', {}, 'Point your A2A client at the URLs that the recorder printed.'));
  }
  const urls = tap.proxy ? [['HTTP(S)_PROXY', tap.proxy]] : Object.entries(tap.peers);
  return emptyState(
    `No ${noun} yet`,
    h('p', {}, 'Point your A2A client at the tap:'),
    h(
      'dl',
      { class: 'facts box' },
      urls.map(([name, url]) => [h('dt', {}, name), h('dd', { class: 'mono' }, url)]),
    ),
  );
}
