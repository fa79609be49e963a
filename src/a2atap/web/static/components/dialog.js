import { h } from '../core/dom.js';

/**
 * Opens a modal dialog, which Esc closes. It is removed once it has closed.
 * @param {string} title
 * @param {...import('../core/dom.js').Child} content
 */
export function openDialog(title, ...content) {
  const dialog = h('dialog', { 'aria-label': title }, h('h2', {}, title), content);
  dialog.append(h('button', { class: 'icon', 'aria-label': 'Close', onclick: () => dialog.close() }, '×'));
  dialog.onclose = () => dialog.remove();
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}
