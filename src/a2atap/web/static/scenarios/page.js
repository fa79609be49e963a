// The Scenarios page. Its URL has the scenario's name, the session if it has been started, and what is selected.
import { emptyState, errorBox, loadingState, sentence } from '../components/notices.js';
import { ApiError, get, latestOnly, poll } from '../core/api.js';
import { fill, h } from '../core/dom.js';
import { addShortcuts } from '../core/keys.js';
import { currentRoute, linkTo, linkWith, navigate } from '../core/router.js';
import { post } from '../core/server.js';
import { createDiagram } from './diagram.js';
import { createEditors } from './editors.js';
import { createInspector } from './inspector.js';
import { NOT_STARTED, isOpen, selectedStep, stepRow } from './model.js';
import { createStepList } from './steps.js';
import { PASTED, createToolbar } from './toolbar.js';

/** @import { Choice, Outline } from './model.js' */

const [POLL_PAUSE, TYPING_PAUSE] = [150, 300];
const PASTE_ADVICE =
  'Paste or drop a scenario, or edit a copy of a bundled one. It may have scripted agents only. ' +
  'To run programs or read files, name it on the command line: a2atap web SCENARIO.';

/** @returns {import('../core/shell.js').Page} */
export function createScenariosPage() {
  /** @type {Outline | null} */
  let outline = null;
  /** @type {Choice} */
  let choice = {};
  let [name, session, row, firstName] = ['', 0, '', ''];
  let [progress, lastAllowed, typing] = [NOT_STARTED, 0, 0];
  /** Whether the next `load` is of the scenario that is on screen, so that the choice of enforcing stays. */
  let isSameScenario = false;
  /** @type {Promise<unknown>} Loading and the commands take turns, so a quick second click sees the first one's run. */
  let queue = Promise.resolve();
  const nextLoad = latestOnly();

  const toolbar = createToolbar({
    choose: (scenario) => leaveSession(linkTo('scenarios', { scenario })),
    edit,
    step: command(step),
    run: command(runToEnd),
    stop: command(stop),
    restart: command(() => start(0)),
  });
  const element = h('div', { class: 'scenarios split' });
  const editors = createEditors(element, onTyping, command(runToEnd));
  const [diagram, steps, inspector] = [createDiagram(select), createStepList(), createInspector()];
  const [notices, placeholder] = [h('div', { class: 'notices padded stack' }), h('div', {}, loadingState())];
  const content = h('div', { hidden: true }, notices, diagram.element, steps.element);
  element.append(
    h('div', { class: 'pane' }, toolbar.element, h('div', { class: 'scroll' }, placeholder, content)),
    h('div', { class: 'pane side' }, editors.element, inspector.element),
  );

  const isShown = () => currentRoute().page === 'scenarios';
  const scene = () => outline && { choice, outline, progress, row };

  /** @param {() => Promise<unknown>} work */
  function inTurn(work) {
    return (queue = queue.then(work, work));
  }

  /** @param {() => Promise<unknown>} work It runs once the text that has just been typed has been read. */
  function command(work) {
    return () => inTurn(async () => (typing ? load().then(work) : work()));
  }

  /** @type {(row: string | null, call?: string) => void} */
  function select(row, call) {
    navigate(linkWith({ row, call }));
  }

  function draw() {
    if (!isShown()) return;
    const shown = scene();
    [placeholder.hidden, content.hidden] = [Boolean(shown), !shown];
    editors.element.hidden = name !== PASTED || Boolean(shown && row);
    toolbar.draw(name, outline, progress, !editors.element.hidden);
    inspector.element.hidden = !shown || !editors.element.hidden;
    if (!shown) return;
    const { reason, state, warnings } = progress;
    fill(
      notices,
      h('div', {}, h('h2', {}, shown.outline.name), h('span', { class: 'faint' }, shown.outline.description)),
      reason && (state === 'failed' ? errorBox(reason) : h('div', { class: 'warning' }, sentence(reason))),
      warnings.map((warning) => h('div', { class: 'warning' }, sentence(warning))),
    );
    for (const part of [diagram, steps, inspector]) part.draw(shown);
  }

  /** Loads what the URL names: a session that the server keeps, or else a scenario as it is before it runs. */
  async function load() {
    clearTimeout(typing);
    typing = 0;
    const signal = nextLoad();
    try {
      if (!firstName) {
        const entries = await get('scenarios');
        toolbar.offer(entries);
        firstName = entries[0].name;
      }
      name ||= firstName;
      await (session ? loadSession(signal) : loadPreview(signal));
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      outline = null;
      fill(placeholder, h('div', { class: 'padded' }, errorBox(error.message)));
    }
    draw();
  }

  /** @param {AbortSignal} signal */
  async function loadSession(signal) {
    const setup = await get('scenarios/setup', { session }, signal);
    if (setup.pasted) editors.texts = setup.pasted;
    [outline, choice, toolbar.enforces] = [setup.outline, setup.pasted ?? { name }, setup.enforces];
    editors.mark(null);
    await refresh();
  }

  /** @param {AbortSignal} signal */
  async function loadPreview(signal) {
    const wanted = name === PASTED ? editors.texts : { name };
    const isEmpty = name === PASTED && !editors.texts.scenario.trim();
    const preview = isEmpty ? { outline: null, mistake: null } : await post('scenarios/preview', wanted, signal);
    if (preview.outline && !(isSameScenario && preview.outline.enforces === outline?.enforces)) {
      toolbar.enforces = preview.outline.enforces;
    }
    [outline, choice, isSameScenario] = [preview.outline, wanted, true];
    editors.mark(preview.mistake);
    const title = preview.mistake ? 'The YAML has a mistake' : 'Paste a scenario';
    fill(placeholder, emptyState(title, h('p', {}, preview.mistake ? 'The editor shows where.' : PASTE_ADVICE)));
  }

  async function refresh() {
    const asked = session;
    const latest = await get('scenarios/progress', { session });
    if (asked !== session || JSON.stringify(latest) === JSON.stringify(progress)) return;
    progress = latest;
    draw();
  }

  /** @param {number} until The last step to run for now. */
  async function start(until) {
    if (!outline) return;
    await stop();
    const started = await post('scenarios/start', { ...choice, enforces: toolbar.enforces, until });
    [session, lastAllowed, progress] = [started, until, { ...NOT_STARTED, state: 'starting' }];
    if (isShown()) navigate(linkWith({ scenario: name, session, call: null }), { replace: true });
  }

  /** @param {number} until */
  async function advance(until) {
    await post('scenarios/advance', { session, until: (lastAllowed = until) });
    await refresh();
  }

  async function step() {
    if (!outline) return;
    const { length } = outline.steps;
    // While it runs to the end, this pauses it after the current step.
    const done = progress.steps.length;
    const next = Math.min(lastAllowed < length ? Math.max(lastAllowed, done) + 1 : Math.max(done, 1), length);
    await (isOpen(progress) ? advance(next) : start(1));
    if (isShown()) navigate(linkWith({ row: stepRow(lastAllowed), call: null }), { replace: true });
    steps.reveal();
  }

  async function runToEnd() {
    if (outline) await (isOpen(progress) ? advance : start)(outline.steps.length);
  }

  async function stop() {
    if (!isOpen(progress)) return;
    await post('scenarios/stop', { session });
    await refresh();
  }

  /** @type {(link: string, options?: {replace?: boolean}) => void} */
  function leaveSession(link, options) {
    if (isOpen(progress)) post('scenarios/stop', { session });
    navigate(link, options);
  }

  async function edit() {
    if (name === PASTED) return select(null);
    editors.texts = await get('scenarios/copy', { name });
    leaveSession(linkTo('scenarios', { scenario: PASTED }));
  }

  function onTyping() {
    leaveSession(linkTo('scenarios', { scenario: PASTED }), { replace: true });
    clearTimeout(typing);
    typing = setTimeout(() => inTurn(load), TYPING_PAUSE);
  }

  /** @param {string} key */
  function moveSelection(key) {
    const shown = scene();
    if (!shown) return;
    const number = (selectedStep(shown)?.step.number ?? 0) + (['j', 'ArrowDown'].includes(key) ? 1 : -1);
    if (shown.outline.steps[number - 1]) navigate(linkWith({ row: stepRow(number), call: null }), { replace: true });
    steps.reveal();
  }

  return {
    element,
    enter(signal) {
      const own = [
        { keys: ['ArrowDown', 'ArrowUp', 'j', 'k'], help: 'Select the next or the previous step', run: moveSelection },
        { keys: ['Escape'], help: 'Select nothing', run: () => select(null) },
      ];
      inspector.enter(signal);
      addShortcuts([...toolbar.shortcuts, ...own], signal);
      poll(async () => isOpen(progress) && refresh(), POLL_PAUSE, signal);
    },
    update(params) {
      const wanted = { name: params.get('scenario') ?? firstName, session: Number(params.get('session')) };
      row = params.get('row') ?? '';
      if (firstName && wanted.name === name && wanted.session === session) return draw();
      isSameScenario = wanted.name === name;
      [name, session, progress, lastAllowed] = [wanted.name, wanted.session, NOT_STARTED, 0];
      inTurn(load);
    },
  };
}
