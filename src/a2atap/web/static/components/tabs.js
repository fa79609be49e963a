import { fill, h } from '../core/dom.js';

/** @typedef {{name: string, title: import('../core/dom.js').Child}} Tab */

/**
 * A row of tabs, which the arrow keys move through.
 * @param {string} label
 * @param {(name: string) => void} onChoose Usually changes the URL, and `draw` is called as a result.
 */
export function createTabs(label, onChoose) {
  const element = h('div', { class: 'tabs', role: 'tablist', 'aria-label': label });

  /**
   * @param {Tab[]} tabs
   * @param {string} chosen
   */
  function draw(tabs, chosen) {
    const hadFocus = element.contains(document.activeElement);
    const buttons = tabs.map(({ name, title }, index) => {
      const isChosen = name === chosen;
      /** @param {KeyboardEvent} event */
      const onkeydown = (event) => {
        const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
        if (!step) return;
        event.preventDefault();
        onChoose(tabs[(index + step + tabs.length) % tabs.length].name);
      };
      const props = { type: 'button', role: 'tab', 'aria-selected': `${isChosen}`, tabindex: isChosen ? 0 : -1 };
      return h('button', { ...props, onclick: () => onChoose(name), onkeydown }, title);
    });
    fill(element, buttons);
    if (hadFocus) buttons.find((button) => button.tabIndex === 0)?.focus();
  }

  return { element, draw };
}
