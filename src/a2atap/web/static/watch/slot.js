// Holds one panel of the Watch page. It tells the panel what has changed, and shows its errors in its place.
import { ApiError, Disconnected, isAbort } from '../core/api.js';
import { fill, h } from '../core/dom.js';
import { errorBox } from '../components/notices.js';

/** @import { WatchPanel, WatchView } from './panel.js' */

/** In a live run, a panel rests this many times as long as its refresh took, to leave the CPU to the tap. */
const REST = 12;
/** Idle time counts as rest, up to this many milliseconds, so that an occasional change shows at once. */
const SAVED_REST = 4000;
const [LONGEST_REST, REST_AFTER_ERROR] = [30_000, 2000];

/** @param {WatchPanel} panel */
export function createSlot(panel) {
  const problem = h('div', { class: 'padded', hidden: true });
  const element = h('div', { class: 'slot pane' }, problem, panel.element);
  let [shownView, shownVersion, restsUntil, running] = ['', '', 0, 0];

  /** @param {() => Promise<unknown>} work */
  async function attempt(work) {
    running++;
    try {
      await work();
      problem.hidden = true;
    } catch (error) {
      if (isAbort(error)) return;
      if (!(error instanceof ApiError)) throw error;
      shownVersion = 'none'; // so that a later poll tries again
      restsUntil = performance.now() + REST_AFTER_ERROR;
      if (error instanceof Disconnected) return;
      fill(problem, errorBox(error.message));
      problem.hidden = false;
    } finally {
      running--;
    }
  }

  /**
   * @param {WatchView} view
   * @param {string} version Changes whenever the recording does.
   */
  async function show(view, version) {
    if (JSON.stringify(view) === shownView) return;
    [shownView, restsUntil] = [JSON.stringify(view), 0];
    shownVersion ||= version;
    await attempt(() => panel.show(view));
  }

  /**
   * Called at each poll.
   * @param {WatchView} view
   * @param {string} version
   */
  async function keepUp(view, version) {
    const began = performance.now();
    if (running || began < restsUntil) return;
    await show(view, version);
    if (version === shownVersion && !panel.isBehind?.()) return;
    shownVersion = version;
    await attempt(panel.refresh);
    const rest = view.isLive ? Math.min((performance.now() - began) * REST, LONGEST_REST) : 0;
    restsUntil = Math.max(restsUntil, began - SAVED_REST) + rest;
  }

  return { element, show, keepUp };
}
