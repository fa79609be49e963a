// The side pane: an agent's card, or a step's checks and verdict above the call that was recorded for it.
import { cardView } from '../components/card.js';
import { checkView } from '../components/checks.js';
import { jsonView } from '../components/content/json.js';
import { pill } from '../components/labels.js';
import { emptyState, load } from '../components/notices.js';
import { latestOnly } from '../core/api.js';
import { fill, h } from '../core/dom.js';
import { currentRoute, linkWith } from '../core/router.js';
import { post } from '../core/server.js';
import { createDetailPane } from '../detail/pane.js';
import { callsOf, ownCall, selectedStep, statusOf, verdictOf } from './model.js';
import { routeOf } from './steps.js';

/** @import { Agent, Call, Scene, Step } from './model.js' */

const ADVICE = 'Choose an agent for its card, or an arrow or a step for its payload, reply and checks.';

export function createInspector() {
  const summary = h('div', { class: 'summary scroll padded stack' });
  const detail = createDetailPane({
    link: ({ row, tab }) =>
      linkWith(row === null ? { row, call: null, tab: null } : { ...(row && { call: row }), tab }),
  });
  const nextCard = latestOnly();
  let drawn = '';

  /** @param {Scene} scene */
  function draw(scene) {
    const { outline, progress, row } = scene;
    const { params } = currentRoute();
    const chosen = selectedStep(scene);
    const call = chosen && (params.get('call') ?? ownCall(progress, chosen.step, chosen.peer)?.id);
    detail.element.hidden = !call;
    detail.show(call ?? null, params.get('tab'), progress.run);

    const agent = outline.agents.find(({ name }) => row === `agent:${name}`);
    const facts = chosen ? [statusOf(progress, chosen.step), progress.steps[chosen.step.number - 1]] : progress.tally;
    if (drawn === (drawn = JSON.stringify([scene.choice, row, call, chosen, agent, facts, progress.run]))) return;
    const signal = nextCard();
    if (chosen) fill(summary, stepView(scene, chosen.step, call));
    else if (agent) fill(summary, agentView(scene, agent, signal));
    else fill(summary, emptyState('Nothing is selected', h('p', {}, ADVICE)));
  }

  const element = h('section', { class: 'selection pane grow', 'aria-label': 'Selection' }, summary, detail.element);
  return { element, draw, enter: detail.enter };
}

/** @type {(scene: Scene, agent: Agent, signal: AbortSignal) => HTMLElement} */
function agentView({ choice, progress }, { name, kind }, signal) {
  if (kind === 'caller') return emptyState(name, h('p', {}, 'It only sends messages, so it has no card.'));
  const holder = h('div');
  load(holder, async () => {
    const card = await post('scenarios/card', { ...choice, agent: name, run: progress.run }, signal);
    return card ? cardView(card) : emptyState(name, h('p', {}, 'Its card appears once a step has fetched it.'));
  });
  return holder;
}

/** @type {(scene: Scene, step: Step, shownCall?: string) => import('../core/dom.js').Child} */
function stepView({ progress }, step, shownCall) {
  const [checks, calls] = [progress.steps[step.number - 1]?.checks ?? [], callsOf(progress, step)];
  const verdict = verdictOf(calls.filter(({ id }) => id === shownCall));
  const reasons = calls.find(({ id }) => id === shownCall)?.reasons ?? [];
  /** @type {(heading: string, ...content: import('../core/dom.js').Child[]) => HTMLElement[]} */
  const fact = (heading, ...content) => [h('dt', {}, heading), h('dd', {}, content)];
  /** @param {string[]} texts */
  const lines = (texts) => texts.map((text) => h('div', {}, text));
  return [
    h(
      'div',
      { class: 'row' },
      h('h2', {}, `Step ${step.number}: `, routeOf(step) || step.words),
      !checks.length && pill(statusOf(progress, step)),
    ),
    step.peers.length > 0 &&
      h(
        'dl',
        { class: 'facts' },
        fact('expects', step.expected.length ? lines(step.expected) : 'a whole reply, and no failure'),
        step.fault && fact('fault', h('code', {}, step.fault)),
        verdict && fact('policy', pill(verdict), lines(reasons)),
        calls.length > 1 && fact('calls', ...calls.map((call) => callLink(call, call.id === shownCall))),
      ),
    h(
      'ul',
      { class: 'checks' },
      checks.map((check) => checkView(check)),
    ),
    !shownCall && step.payload && [h('h3', {}, 'Payload'), jsonView(step.payload)],
  ];
}

/** @type {(call: Call, isShown: boolean) => HTMLElement} */
function callLink(call, isShown) {
  const [words, verdict] = [`${call.id} ${call.caller ?? ''} → ${call.peer}`, verdictOf([call])];
  const link = h('a', { href: linkWith({ call: call.id }), class: isShown && 'strong' }, words);
  return h('div', { class: 'row' }, link, verdict && pill(verdict));
}
