// The run's counts and tokens, and the button that goes from one failure to the next.
import { pluralize } from '../components/labels.js';
import { get, isLive, latestOnly } from '../core/api.js';
import { fill, h } from '../core/dom.js';

/** @typedef {{counts: string[], totals: {tokens: string | null, failures: string[]} | null, is_behind?: boolean}} Summary */

/** @param {(id: string, options?: {replace?: boolean}) => void} goTo Shows a row in a view that has it. */
export function createSummary(goTo) {
  const text = h('span', { class: 'faint' });
  const button = h('button', { class: 'failures', title: 'Next failure (f)', hidden: true, onclick: () => step(1) });
  const nextSignal = latestOnly();
  /** @type {string[]} */
  let failures = [];
  let [run, row, isBehind] = [0, '', false];

  /** @param {1 | -1} direction */
  function step(direction) {
    const now = failures.indexOf(row);
    const next = failures.at((now < 0 && direction < 0 ? -1 : now + direction) % failures.length);
    if (next) goTo(next);
  }

  function label() {
    const [now, all] = [failures.indexOf(row), pluralize(failures.length, 'failure')];
    button.hidden = !failures.length;
    const wanted = now < 0 ? all : `${now + 1} of ${all}`;
    if (button.textContent !== wanted) button.textContent = wanted;
  }

  async function refresh() {
    /** @type {Summary} */
    const { counts, totals, is_behind } = await get('watch/summary', { run }, nextSignal());
    [failures, isBehind] = [totals?.failures ?? [], Boolean(is_behind)];
    const spinner = typeof totals?.tokens !== 'string' && [
      ' ',
      h('i', { class: 'spinner', title: 'Counting tokens and failures' }),
    ];
    const phrases = [...counts, totals?.tokens].filter(Boolean).map((each) => h('span', { class: 'phrase' }, each));
    fill(
      text,
      phrases.map((phrase, index) => [index > 0 && ' · ', phrase]),
      spinner,
    );
    label();
  }

  return {
    element: h('div', { class: 'summary' }, text, button),
    step,
    refresh,
    isBehind: () => isBehind,
    /** @param {import('./panel.js').WatchView} view */
    async show(view) {
      const [isFirst, isOtherRun] = [run === 0, view.run !== run];
      [run, row] = [view.run, view.row ?? ''];
      await (isOtherRun ? refresh() : label());
      // An export is usually sent to show what went wrong.
      if (isFirst && !isLive() && !row && failures.length) goTo(failures[0], { replace: true });
    },
  };
}
