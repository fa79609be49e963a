// Keyboard shortcuts, and the dialog that lists those which apply.
import { openDialog } from '../components/dialog.js';
import { h } from './dom.js';

/**
 * @typedef {object} Shortcut
 * @property {string[]} keys Values of KeyboardEvent.key.
 * @property {string} help
 * @property {(key: string) => unknown} [run] Left out for keys that an element handles while it has the focus.
 */

/** @type {Set<Shortcut>} */
const active = new Set();
/** @type {Record<string, string>} */
const KEY_NAMES = { ArrowUp: '↑', ArrowDown: '↓', ArrowLeft: '←', ArrowRight: '→', Escape: 'Esc', ' ': 'Space' };

/**
 * Adds shortcuts until `signal` aborts. They don't fire while the user is typing, or while a dialog is open.
 * @param {Shortcut[]} shortcuts
 * @param {AbortSignal} [signal]
 */
export function addShortcuts(shortcuts, signal) {
  for (const shortcut of shortcuts) {
    active.add(shortcut);
    signal?.addEventListener('abort', () => active.delete(shortcut));
  }
}

export function showShortcuts() {
  const rows = [...active].map(({ keys, help }) => [
    h(
      'dt',
      {},
      keys.map((key) => h('kbd', {}, KEY_NAMES[key] ?? key)),
    ),
    h('dd', {}, help),
  ]);
  openDialog('Keyboard shortcuts', h('dl', { class: 'facts shortcuts' }, rows));
}

addEventListener('keydown', (event) => {
  const target = /** @type {HTMLElement} */ (event.target);
  if (event.defaultPrevented || event.altKey || event.ctrlKey || event.metaKey || target.closest('dialog')) return;
  if (target.matches('input:not([type=checkbox], [type=radio]), textarea, select')) {
    if (event.key === 'Escape') target.blur();
    return;
  }
  const shortcut = [...active].findLast(({ keys, run }) => run && keys.includes(event.key));
  if (!shortcut) return;
  event.preventDefault();
  shortcut.run?.(event.key);
});
