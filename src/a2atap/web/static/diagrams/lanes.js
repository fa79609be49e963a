// The lanes of the sequence diagram, and the arrows between them.
import { elapsed } from '../components/labels.js';
import { fill, h } from '../core/dom.js';
import { agentRow } from './agents.js';

/** @import { Step } from './sequence.js' */
/** @typedef {{name: string, label: string, title?: string, kind?: string}} Lane */

/** @param {import('../watch/panel.js').SelectRow} select */
export function createLanes(select) {
  const element = h('div', { class: 'lanes' });
  /** @type {Map<string, {place: number, label: string, button: HTMLElement}>} */
  const lanes = new Map();

  /** @param {Lane} lane */
  function add({ name, label, title = label, kind = 'agent' }) {
    const lane = lanes.get(name) ?? { place: lanes.size, label, button: h('button', { type: 'button' }) };
    if (!lanes.has(name)) element.append(lane.button);
    lanes.set(name, Object.assign(lane, { label }));
    Object.assign(lane.button, { title, className: `ellipsis is-${kind}`, onclick: () => select(agentRow(name)) });
    if (lane.button.textContent !== label) lane.button.textContent = label;
    element.closest('section')?.style.setProperty('--lanes', `${lanes.size}`);
    return lane;
  }

  /** @param {string} name An agent that the graph doesn't have gets a lane when its first arrow is drawn. */
  const laneOf = (name) => lanes.get(name) ?? add({ name, label: name });

  return {
    element,
    add,
    clear() {
      lanes.clear();
      fill(element);
    },
    /** @param {string | null} row */
    mark(row) {
      for (const [name, { button }] of lanes) button.ariaPressed = `${agentRow(name) === row}`;
    },
    /**
     * @param {Step} step
     * @param {boolean} isLater Whether it comes after the chosen step.
     */
    arrow({ sender, receiver, at, label, kind }, isLater) {
      const [from, to] = [laneOf(sender), laneOf(receiver)];
      const direction = ['leftward', 'loop', 'rightward'][Math.sign(to.place - from.place) + 1];
      const title = `${from.label} → ${to.label}: ${label}`;
      const style = { '--first': Math.min(from.place, to.place), '--span': Math.abs(to.place - from.place) };
      const classes = `arrow ${kind} ${direction} ${isLater ? 'later' : ''}`;
      return h(
        'div',
        { class: classes, title, role: 'img', 'aria-label': `${elapsed(at)}, ${title}`, style },
        h('time', {}, elapsed(at)),
        h('span', { class: 'ellipsis' }, label),
        h('i'),
      );
    },
  };
}
