// The Chat page: the peer's URL, the conversation with it, and its card beside them.
import { cardView } from '../components/card.js';
import { findingsView } from '../components/findings.js';
import { emptyState, errorBox, loadingState, toast } from '../components/notices.js';
import { ApiError, get } from '../core/api.js';
import { fill, h } from '../core/dom.js';
import { addShortcuts } from '../core/keys.js';
import { currentRoute, linkTo, navigate } from '../core/router.js';
import { post } from '../core/server.js';
import { currentStatus } from '../core/status.js';
import { createComposer } from './composer.js';
import { headersField } from './field.js';
import { createInterfaceChooser } from './interfaces.js';
import { createTranscript } from './transcript.js';
import { withoutCalls } from './turn.js';

/**
 * @typedef {{name: string, label: string, url: string, run: number, is_live: boolean}} Peer
 * @typedef {{key: string, url: string, run: number, is_through_tap: boolean, card: import('../components/card.js').Card | null,
 *   why_no_card: string | null, can_stream: boolean, interfaces: import('./interfaces.js').Interface[],
 *   findings: import('../components/findings.js').FindingList, file_bytes: number}} Connection
 */

/** @returns {import('../core/shell.js').Page} */
export function createChatPage() {
  /** @type {Connection | null} */
  let connection = null;
  /** The URL of the conversation on screen, as it was typed. */
  let peerUrl = '';
  /** @type {string | null} */
  let urlInRoute = null;
  let isConnecting = false;
  /** The headers that were last sent, and the URL of the peer that they were meant for. */
  let sent = { headers: '', url: '' };

  const plain = { spellcheck: 'false', autocomplete: 'off' };
  const url = h('input', {
    ...plain,
    class: 'grow',
    required: true,
    'aria-label': 'Agent URL',
    placeholder: "An agent's URL, or its card's",
  });
  const headers = h('textarea', {
    ...plain,
    class: 'mono',
    rows: 2,
    wrap: 'off',
    placeholder: 'Authorization: Bearer …',
  });
  const button = h('button', {}, 'Connect');
  const [peers, about, problem] = [
    h('div', { class: 'peers' }),
    h('div', { class: 'stack' }),
    h('div', { class: 'padded' }),
  ];
  const chooser = createInterfaceChooser();
  const transcript = createTranscript(callSettings);
  const conversation = h('section', { class: 'pane' });
  const composer = createComposer(conversation, transcript.send);
  const restart = h('button', { type: 'button', onclick: startAgain }, 'New conversation');
  const bar = h('div', { class: 'toolbar' }, transcript.idsLine, restart);
  fill(
    conversation,
    h('form', { class: 'toolbar', onsubmit: toggle }, url, button),
    problem,
    bar,
    transcript.element,
    composer.element,
  );
  const side = h(
    'aside',
    { class: 'pane side', 'aria-label': 'Peer' },
    h('div', { class: 'scroll padded stack' }, headersField(headers), chooser.element, about),
  );

  function draw() {
    button.textContent = connection ? 'Disconnect' : 'Connect';
    button.className = connection ? '' : 'primary';
    url.readOnly = Boolean(connection);
    chooser.element.hidden = !connection;
    bar.hidden = !peerUrl;
    fill(about, connection ? peerView(connection, composer.write) : peers);
    transcript.setEmpty(
      connection
        ? emptyState('Send the first message', h('p', {}, 'Each turn is linted, and links to its call in Watch.'))
        : emptyState(
            'Talk to an agent',
            h('p', {}, 'Enter its URL, or pick a recorded peer. Nothing is sent until you connect.'),
          ),
    );
  }

  /** @param {SubmitEvent} event */
  async function toggle(event) {
    event.preventDefault();
    await (connection ? disconnect() : connect());
  }

  async function connect() {
    if (isConnecting) return;
    isConnecting = true;
    if (url.value !== peerUrl) {
      transcript.clear();
      chooser.clear();
    }
    if (sent.headers && headers.value === sent.headers && hostOf(url.value) !== hostOf(sent.url)) {
      headers.value = '';
      toast('The headers were for another peer, so they have been cleared.');
    }
    fill(problem);
    fill(about, loadingState('Fetching the card…'));
    try {
      const opened = await open(url.value);
      composer.enable(opened);
      composer.focus();
      urlInRoute = opened.url;
      if (currentRoute().page === 'chat') navigate(linkTo('chat', { url: opened.url }));
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      fill(problem, errorBox(error.message));
    } finally {
      isConnecting = false;
      draw();
    }
  }

  /** @param {string} address */
  async function open(address) {
    sent = { headers: headers.value, url: address };
    /** @type {Connection} */
    const opened = await post('chat/connect', { url: address, headers: headers.value });
    [connection, peerUrl, url.value] = [opened, address, address];
    chooser.offer(opened.interfaces);
    draw();
    return opened;
  }

  async function disconnect() {
    const key = connection?.key;
    connection = null;
    transcript.stopAll();
    composer.disable();
    draw();
    await post('chat/disconnect', { key });
    await listPeers();
  }

  /** The server closes a connection that is idle, so a later call opens it again. */
  async function callSettings() {
    if (!connection) throw new ApiError('Connect to the agent first.');
    const before = connection;
    if (!(await post('chat/is-open', { key: before.key }))) {
      if (before.is_through_tap && !currentStatus().tap) throw new ApiError('The tap has ended.');
      await open(peerUrl);
    }
    sent = { headers: headers.value, url: peerUrl };
    return { key: connection.key, interface: chooser.choice(), headers: headers.value };
  }

  function startAgain() {
    transcript.clear();
    composer.focus();
  }

  async function listPeers() {
    /** @type {Peer[]} */
    const known = await get('chat/peers');
    /** @param {Peer} peer */
    function pick(peer) {
      url.value = peer.url;
      return connect();
    }
    fill(
      peers,
      h('h2', {}, 'Peers'),
      known.map((peer) => peerButton(peer, () => pick(peer))),
      !known.length && h('span', { class: 'faint' }, 'The recording has no peers yet.'),
    );
  }

  draw();
  return {
    element: h('div', { class: 'chat split' }, conversation, side),
    enter(signal) {
      listPeers();
      addShortcuts(
        [
          { keys: ['u'], help: "Go to the agent's URL", run: () => url.focus() },
          { keys: ['m'], help: 'Write a message', run: composer.focus },
          { keys: ['s'], help: 'Stop the open calls', run: transcript.stopAll },
        ],
        signal,
      );
    },
    update(params) {
      const wanted = params.get('url');
      if (!wanted || wanted === urlInRoute) return;
      urlInRoute = url.value = wanted;
      if (connection) disconnect();
    },
  };
}

/** @param {string} address A URL, or a bare host. */
function hostOf(address) {
  return URL.parse(address.includes('://') ? address : `http://${address}`)?.host;
}

/**
 * @param {Peer} peer
 * @param {() => unknown} onclick
 */
function peerButton({ label, url, run, is_live }, onclick) {
  return h(
    'button',
    { type: 'button', class: 'peer', onclick },
    h('bdi', { class: 'strong ellipsis' }, label),
    h('span', { class: is_live ? 'good live' : 'faint' }, is_live ? 'through the tap' : `run ${run}`),
    h('bdi', { class: 'mono faint ellipsis' }, url),
  );
}

/**
 * @param {Connection} connection
 * @param {(text: string) => void} onExample
 */
function peerView({ run, is_through_tap, card, why_no_card, findings }, onExample) {
  const link = h('a', { href: linkTo('watch', { run }) }, `run ${run}`);
  return [
    h(
      'span',
      { class: 'faint' },
      is_through_tap ? 'Calls go through the tap, which records them in ' : 'Calls are recorded in ',
      link,
      '.',
    ),
    card ? cardView(card, { onExample }) : errorBox(`${why_no_card} You can still force an interface.`),
    findings.findings.length + findings.routine.length > 0 && [
      h('h2', {}, 'Findings'),
      findingsView(withoutCalls(findings)),
    ],
  ];
}
