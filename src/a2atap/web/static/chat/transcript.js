// The turns of a conversation, and the ids that carry it from one to the next.
import { jsonView } from '../components/content/json.js';
import { fill, h } from '../core/dom.js';
import { createTurn } from './turn.js';

/** @import { Child } from '../core/dom.js' */
/** @import { Message } from './composer.js' */
/** @import { Turn } from './turn.js' */

const TASK_ACTIONS = { get: 'Get', cancel: 'Cancel', subscribe: 'Subscribe' };
const NEAR_THE_END = 80;

/** @param {() => Promise<object>} callSettings Gives what every call needs: the connection, interface and headers. */
export function createTranscript(callSettings) {
  const turns = h('div', { class: 'turns stack', role: 'log', 'aria-label': 'Conversation' });
  const empty = h('div');
  const element = h('div', { class: 'scroll padded' }, empty, turns);
  const idsLine = h('span', { class: 'faint grow ellipsis' });
  /** @type {{context_id: string | null, task_id: string | null}} The task is kept only while it waits for input. */
  let ids = { context_id: null, task_id: null };
  /** @type {Set<() => void>} */
  const stops = new Set();

  // The newest text stays in view unless the user has scrolled up, also if it came while another page was shown.
  let [isFollowing, lastTop] = [true, 0];
  element.onscroll = () => {
    const { scrollHeight, scrollTop, clientHeight } = element;
    isFollowing = scrollHeight - scrollTop - clientHeight <= NEAR_THE_END || (isFollowing && scrollTop >= lastTop);
    lastTop = scrollTop;
  };
  const follower = new ResizeObserver(() => isFollowing && element.scrollTo(0, element.scrollHeight));
  follower.observe(turns);
  follower.observe(element);

  /** @param {typeof ids} next */
  function setIds(next) {
    const { context_id, task_id } = (ids = next);
    /** @param {string} id */
    const short = (id) => h('bdi', { class: 'mono', title: id }, id.slice(0, 8));
    fill(
      idsLine,
      context_id && ['Context ', short(context_id)],
      task_id && [' · The next message answers task ', short(task_id)],
    );
  }

  /**
   * Resolves once the call has begun. If the server refuses it, the turn is taken away again.
   * @param {HTMLElement} asked
   * @param {string} path
   * @param {object} request
   * @param {(turn: Turn) => boolean} leads Whether this call decides which task the next message goes to.
   */
  async function addTurn(asked, path, request, leads) {
    const settings = await callSettings();
    const turn = createTurn(taskActions);
    const both = h('div', { class: 'stack' }, asked, turn.element);
    turns.append(both);
    isFollowing = true;
    stops.add(turn.stop);
    await new Promise((resolve, reject) => {
      /** @param {Turn} latest */
      function onTurn(latest) {
        resolve(null);
        if (!(latest.context_id || latest.task_id) || !leads(latest)) return;
        setIds({ context_id: latest.context_id ?? ids.context_id, task_id: latest.is_waiting ? latest.task_id : null });
      }
      turn
        .run(path, { ...settings, ...request }, onTurn)
        .then(resolve, (error) => {
          both.remove();
          reject(error);
        })
        .finally(() => stops.delete(turn.stop));
    });
  }

  /** @param {string} task_id */
  function taskActions(task_id) {
    /** @param {Turn} latest */
    const leads = (latest) => ids.task_id === task_id || (!ids.task_id && latest.is_waiting);
    return Object.entries(TASK_ACTIONS).map(([action, title]) => {
      const asked = () =>
        h(
          'div',
          { class: 'asked faint' },
          `${title}${action === 'subscribe' ? ' to' : ''} task `,
          h('bdi', { class: 'mono' }, task_id),
        );
      const onclick = () => addTurn(asked(), 'chat/task', { action, task_id }, leads);
      return h('button', { type: 'button', class: 'link', onclick }, title);
    });
  }

  let sent = 0;
  /** @param {Message} message */
  function send(message) {
    const number = ++sent;
    return addTurn(messageView(message), 'chat/send', { ...message, ...ids }, () => number === sent);
  }

  const stopAll = () => stops.forEach((stop) => stop());

  function clear() {
    stopAll();
    fill(turns);
    setIds({ context_id: null, task_id: null });
  }

  /** @param {Child} content What to show while there are no turns. */
  const setEmpty = (content) => fill(empty, content);
  return { element, idsLine, send, stopAll, clear, setEmpty };
}

/** @param {Message} message */
function messageView({ text, files, data }) {
  return h(
    'div',
    { class: 'asked said stack' },
    text && h('div', { dir: 'auto' }, text),
    files.length > 0 &&
      h(
        'div',
        { class: 'row' },
        files.map(({ name }) => h('bdi', { class: 'chip' }, name)),
      ),
    data.map((json) => jsonView(json)),
  );
}
