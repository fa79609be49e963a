// The controls above a scenario: which one it is, running it, and how it stands.
import { tallyView } from '../components/checks.js';
import { pill } from '../components/labels.js';
import { fill, h } from '../core/dom.js';
import { linkTo } from '../core/router.js';
import { isOpen } from './model.js';

/** @import { Outline, Progress } from './model.js' */
/** @typedef {{name: string, title: string, is_bundled: boolean}} Entry */
/** @typedef {{choose: (name: string) => unknown} & Record<Command | 'edit', () => unknown>} Actions */
/** @typedef {'step' | 'run' | 'stop' | 'restart'} Command */

export const PASTED = 'pasted';
/** @type {Record<string, string>} */
const STATE_TONES = { passed: 'good', failed: 'bad', stopped: 'faint' };
/** @type {{name: Command, label: string, key: string, help: string}[]} */
const COMMANDS = [
  { name: 'run', label: 'Run', key: 'r', help: 'Run the scenario to its end' },
  { name: 'step', label: 'Step', key: 's', help: 'Run the next step' },
  { name: 'stop', label: 'Stop', key: 'x', help: 'Stop the scenario and its agents' },
  { name: 'restart', label: 'Restart', key: 'R', help: 'Start again, and wait before the first step' },
];

/** @param {Actions} actions */
export function createToolbar(actions) {
  const picker = h('select', { 'aria-label': 'Scenario' });
  picker.onchange = () => actions.choose(picker.value);
  const buttons = COMMANDS.map(({ name, label, key, help }) =>
    h('button', { class: name === 'run' && 'primary', title: `${help} (${key})`, onclick: actions[name] }, label),
  );
  const [run, step, stop, restart] = buttons;
  const policy = h('select', { 'aria-label': 'Policy' }, new Option('Preview the policy'));
  policy.add(new Option('Enforce the policy'));
  const edit = h('button', { onclick: actions.edit });
  const status = h('div', { class: 'row', role: 'status' });
  /** @type {Entry[]} */
  let entries = [];

  return {
    element: h('div', { class: 'toolbar' }, picker, edit, buttons, policy, status),
    shortcuts: COMMANDS.map(({ key, help }, index) => ({ keys: [key], help, run: () => buttons[index].click() })),
    get enforces() {
      return policy.selectedIndex === 1;
    },
    set enforces(value) {
      policy.selectedIndex = Number(value);
    },
    /** @param {Entry[]} offered */
    offer(offered) {
      entries = offered;
      /** @type {(label: string, isBundled: boolean) => HTMLElement | false} */
      const group = (label, isBundled) => {
        const some = entries.filter((entry) => entry.is_bundled === isBundled);
        return some.length > 0 && h('optgroup', { label }, ...some.map(({ name, title }) => new Option(title, name)));
      };
      fill(picker, group('From the command line', false), group('Bundled', true), new Option('Paste YAML…', PASTED));
    },
    /** @type {(name: string, outline: Outline | null, progress: Progress, isEditing: boolean) => void} */
    draw(name, outline, progress, isEditing) {
      const { state, steps, tally } = progress;
      picker.value = name;
      edit.textContent = name === PASTED ? 'Edit' : 'Edit a copy';
      edit.hidden = name === PASTED ? isEditing : !entries.some((entry) => entry.name === name && entry.is_bundled);
      run.disabled = step.disabled = !outline;
      stop.disabled = !isOpen(progress);
      restart.disabled = !outline || !state;
      policy.hidden = !outline?.has_policy;
      policy.disabled = isOpen(progress);
      const words = state === 'paused' ? `paused before step ${steps.length + 1}` : state;
      fill(
        status,
        pill(state ? [words, `strong ${STATE_TONES[state] ?? 'active'}`] : ['not started', 'faint']),
        tallyView(tally),
        progress.run && h('a', { href: linkTo('watch', { run: progress.run }) }, `Watch run ${progress.run}`),
      );
    },
  };
}
