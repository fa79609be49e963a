// One call and its reply, which grows as it arrives. Chat and the dialog for sending again both show it.
import { findingsView } from '../components/findings.js';
import { jsonView } from '../components/content/json.js';
import { line } from '../components/labels.js';
import { errorBox } from '../components/notices.js';
import { partsView } from '../components/content/parts.js';
import { ApiError, isAbort } from '../core/api.js';
import { fill, h } from '../core/dom.js';
import { linkTo } from '../core/router.js';
import { stream } from '../core/server.js';

/** @import { Child } from '../core/dom.js' */
/**
 * @typedef {object} Turn
 * @property {number} run
 * @property {string | null} call
 * @property {boolean} is_done
 * @property {import('../components/labels.js').Line} outcome
 * @property {string | null} duration
 * @property {string | null} problem
 * @property {string | null} task_id
 * @property {string | null} context_id
 * @property {boolean} is_waiting
 * @property {{title: string, parts: import('../components/content/parts.js').Part[]}[]} contents
 * @property {string | null} body
 * @property {import('../components/findings.js').FindingList} findings
 */

/** @param {(taskId: string) => Child} [taskActions] Draws the buttons for the call's task. */
export function createTurn(taskActions) {
  const hangUp = new AbortController();
  const stop = () => hangUp.abort();
  const running = h(
    'span',
    { class: 'row' },
    h('i', { class: 'spinner' }),
    h('button', { type: 'button', title: 'Hang up. The task is not cancelled.', onclick: stop }, 'Stop'),
  );
  const outcome = region((/** @type {Turn['outcome']} */ labels) => line(labels));
  const duration = region((/** @type {string | null} */ text) => text);
  const actions = region((/** @type {string | null} */ id) => id && taskActions?.(id));
  const link = region(
    (/** @type {Pick<Turn, 'run' | 'call'>} */ { run, call }) =>
      call && h('a', { href: linkTo('watch', { run, view: 'calls', row: call }) }, `${call} in Watch`),
  );
  const contents = region((/** @type {Turn['contents']} */ all) =>
    all.map(({ title, parts }) => [title && h('h3', {}, h('bdi', {}, title)), partsView(parts)]),
  );
  const problem = region((/** @type {string | null} */ text) => text && errorBox(text));
  const body = region((/** @type {string | null} */ text) => text && jsonView(text));
  const findings = region(
    (/** @type {Turn['findings']} */ list) =>
      list.findings.length + list.routine.length > 0 && findingsView(withoutCalls(list)),
  );
  const notice = h('div');
  outcome.element.role = 'status';
  duration.element.className = 'faint grow';
  actions.element.className = 'row';
  const element = h(
    'div',
    { class: 'turn box stack' },
    [contents, problem, body, findings].map((each) => each.element),
    notice,
    h(
      'footer',
      { class: 'row' },
      [outcome, duration, actions, link].map((each) => each.element),
      running,
    ),
  );

  /** @param {Turn} turn */
  function draw(turn) {
    outcome.show(turn.outcome);
    duration.show(turn.duration);
    actions.show(turn.task_id);
    link.show({ run: turn.run, call: turn.call });
    contents.show(turn.contents);
    problem.show(turn.problem);
    body.show(turn.body);
    findings.show(turn.findings);
  }

  /**
   * Makes the call, and shows it until it ends. It throws if the server refuses to make it.
   * @param {string} path
   * @param {object} request
   * @param {(turn: Turn) => void} [onTurn] Called before each update is drawn.
   */
  async function run(path, request, onTurn) {
    let hasBegun = false;
    try {
      for await (const turn of stream(path, request, hangUp.signal)) {
        hasBegun = true;
        onTurn?.(turn);
        draw(turn);
      }
    } catch (error) {
      if (isAbort(error)) fill(notice, h('span', { class: 'warning' }, 'You hung up.'));
      else if (hasBegun && error instanceof ApiError) fill(notice, errorBox(error.message));
      else throw error;
    } finally {
      running.remove();
    }
  }

  return { element, run, stop };
}

/**
 * A call through the tap is linted apart from the tap's run, so the ids in its findings are not those of the recording.
 * @param {Turn['findings']} list
 */
export function withoutCalls(list) {
  /** @param {import('../components/findings.js').Finding[]} some */
  const strip = (some) => some.map((finding) => ({ ...finding, calls: '' }));
  return { ...list, findings: strip(list.findings), routine: strip(list.routine) };
}

/**
 * An element that is drawn again only when its data changes, so that it keeps the focus and its open folds.
 * @template Data
 * @param {(data: Data) => Child} draw
 */
function region(draw) {
  const element = h('div');
  let drawn = '';
  /** @param {Data} data */
  function show(data) {
    const text = JSON.stringify(data);
    if (text !== drawn) fill(element, draw(data));
    drawn = text;
  }
  return { element, show };
}
