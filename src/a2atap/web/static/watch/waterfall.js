// The bars beside the tree, and their axis. The axis spans the rows that are on screen.
import { elapsed } from '../components/labels.js';
import { h } from '../core/dom.js';

/** @typedef {[start: number, end: number, cause: string]} Stretch */
/** @typedef {{at: number, root_at: number, clock: string, stretches: Stretch[]}} Timed */

const MOST_TICKS = 5;

/**
 * @param {Timed[]} rows
 * @param {boolean} isAligned Whether each outermost row starts at zero.
 */
export function createScale(rows, isAligned) {
  const [earliest] = rows.toSorted((one, other) => one.at - other.at);
  /** @param {Timed} row */
  const zero = (row) => (isAligned ? row.root_at : earliest.at);
  const span = Math.max(0.001, ...rows.map((row) => (row.stretches.at(-1)?.[1] ?? row.at) - zero(row)));
  /** @param {number} seconds */
  const share = (seconds) => `${Math.min((100 * seconds) / span, 100).toFixed(2)}%`;

  return {
    /** When the axis begins. */
    origin: isAligned ? '' : (earliest?.clock ?? ''),
    ticks() {
      const step = tickStep(span);
      return Array.from({ length: Math.floor((span * 0.85) / step) + 1 }, (_, tick) =>
        h('span', { style: { left: share(tick * step) } }, tick ? elapsed(tick * step) : '0'),
      );
    },
    /**
     * @param {Timed} row
     * @param {Map<string, string>} causes What each cause is called.
     * @param {number | null} [marked] A time to mark.
     */
    bar(row, causes, marked) {
      /** @type {Stretch[]} */
      const stretches = row.stretches.length ? row.stretches : [[row.at, row.at, 'peer']];
      const pieces = stretches.map(([start, end, cause]) =>
        h('i', {
          'data-cause': cause,
          title: `${causes.get(cause)}: ${elapsed(end - start)}`,
          style: { left: share(start - zero(row)), width: share(end - start) },
        }),
      );
      return [pieces, marked && h('b', { class: 'marked', style: { left: share(marked - zero(row)) } })];
    },
  };
}

/** @param {number} span */
function tickStep(span) {
  const magnitude = 10 ** Math.floor(Math.log10(span / MOST_TICKS));
  const steps = span > 150 ? [60, 120, 300, 600, 1800] : [1, 2, 5, 10].map((each) => each * magnitude);
  return steps.find((step) => span / step <= MOST_TICKS) ?? Math.ceil(span / MOST_TICKS / 3600) * 3600;
}
