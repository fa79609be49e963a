// The list of a scenario's steps, each with its status, and below it the checks on the whole run.
import { checkView } from '../components/checks.js';
import { pill } from '../components/labels.js';
import { fill, h } from '../core/dom.js';
import { linkTo, linkWith } from '../core/router.js';
import { callsOf, selectedStep, statusOf, stepRow, verdictOf } from './model.js';

/** @import { Scene, Step } from './model.js' */

export function createStepList() {
  const list = h('ol', { class: 'steps', 'aria-label': 'Steps' });
  const whole = h('section', { class: 'stack padded', 'aria-label': 'The whole run' });
  return {
    element: h('div', {}, list, whole),
    /** @param {Scene} scene */
    draw(scene) {
      const { outline, progress } = scene;
      const chosen = selectedStep(scene)?.step;
      const links = outline.steps.map((step) => stepLink(scene, step, step === chosen));
      const focused = [...list.querySelectorAll('a')].findIndex((link) => link === document.activeElement);
      fill(
        list,
        links.map((link) => h('li', {}, link)),
      );
      if (focused >= 0) links[chosen ? chosen.number - 1 : focused]?.focus();
      const checks = progress.checks.map((check) => checkView(check, (row) => linkTo('watch', { row })));
      whole.hidden = !checks.length;
      fill(whole, h('h3', {}, 'The whole run'), h('ul', { class: 'checks' }, checks));
    },
    reveal: () => list.querySelector('[aria-current]')?.scrollIntoView({ block: 'nearest' }),
  };
}

/** @param {Step} step */
export function routeOf({ caller, peers }) {
  return peers.length > 0 && [h('bdi', {}, caller), ' → ', h('bdi', {}, peers.join(', '))];
}

/** @type {(scene: Scene, step: Step, isChosen: boolean) => HTMLAnchorElement} */
function stepLink({ progress }, step, isChosen) {
  const [status, verdict] = [statusOf(progress, step), verdictOf(callsOf(progress, step))];
  const isNext = progress.state === 'paused' && step.number === progress.steps.length + 1;
  const checks = progress.steps[step.number - 1]?.checks ?? [];
  const outcome = checks.find((check) => check.status === status)?.message;
  return h(
    'a',
    { href: linkWith({ row: stepRow(step.number), call: null }), 'aria-current': isChosen && 'step' },
    h('span', { class: 'faint' }, step.number),
    pill(isNext ? ['next', 'active'] : status),
    h(
      'div',
      {},
      h(
        'div',
        { class: 'row' },
        step.peers.length > 0 && h('span', { class: 'strong' }, routeOf(step)),
        h('bdi', {}, step.words),
        step.name && pill([step.name, 'faint']),
        step.fault && pill([`fault: ${step.fault}`, 'warning']),
        verdict && pill([`policy: ${verdict[0]}`, verdict[1]]),
      ),
      outcome && h('div', { class: `ellipsis ${status[1] === 'bad' ? 'bad' : 'faint'}` }, outcome),
    ),
  );
}
