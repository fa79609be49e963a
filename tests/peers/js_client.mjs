// A scripted A2A client on the official JavaScript SDK, 1.x.
//
//   node js_client.mjs BASE_URL SCENARIO[:TEXT]... [--binding jsonrpc|rest]
//
// Same scenarios, options and output lines as py_client.py. Exits 0 when all are ok.

import { randomUUID } from 'node:crypto';
import { EventEmitter, on, once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';

import * as a2a from '@a2a-js/sdk';
import {
  ClientFactory,
  DefaultAgentCardResolver,
  JsonRpcTransportFactory,
  RestTransportFactory,
} from '@a2a-js/sdk/client';

const BINDINGS = { jsonrpc: JsonRpcTransportFactory, rest: RestTransportFactory };
const TERMINAL = ['completed', 'failed', 'canceled', 'rejected'];
const legacyCompat = { enabled: true };

const { values: args, positionals: [baseUrl, ...scenarios] } = parseArgs({
  allowPositionals: true,
  options: {
    binding: { type: 'string', default: 'jsonrpc' },
    text: { type: 'string' },
    expect: { type: 'string' },
    protocol: { type: 'string' },
    'webhook-port': { type: 'string', default: '0' },
    'webhook-url': { type: 'string' },
    timeout: { type: 'string', default: '20' },
  },
});

let client;
let seen;

const textOf = (parts = []) => parts.map((p) => (p.content?.$case === 'text' ? p.content.value : '')).join('');
const plain = (state) => state.replace('TASK_STATE_', '').toLowerCase().replaceAll('_', '-');
const finished = () => TERMINAL.includes(seen.states.at(-1));

function sawState(state) {
  // Outside a stream, whether "submitted" is seen is a race; keep the output repeatable.
  if (state === 'submitted' && args.scenario !== 'stream') state = 'working';
  if (seen.states.at(-1) !== state) seen.states.push(state);
}

const saw = {
  statusUpdate({ status }) {
    sawState(plain(a2a.taskStateToJSON(status.state)));
    seen.text = textOf(status.message?.parts) || seen.text;
  },
  task(task) {
    saw.statusUpdate(task);
    seen.text = (task.artifacts ?? []).map((a) => textOf(a.parts)).join('') || seen.text;
  },
  message({ parts }) {
    sawState('message');
    seen.text = textOf(parts);
  },
  artifactUpdate({ append, artifact }) {
    seen.text = (append ? seen.text : '') + textOf(artifact.parts);
  },
};

function request(text, configuration, task) {
  const ids = task && { taskId: task.id, contextId: task.contextId };
  const message = { messageId: randomUUID(), role: 'ROLE_USER', parts: [{ text }], ...ids };
  return a2a.SendMessageRequest.fromJSON({ message, configuration });
}

async function send(text, configuration, task) {
  const reply = await client.sendMessage(request(text, configuration, task));
  saw['messageId' in reply ? 'message' : 'task'](reply);
  return reply;
}

async function follow(events) {
  for await (const { payload } of events) saw[payload.$case](payload.value);
}

const start = (text, configuration) => send(text, { returnImmediately: true, ...configuration });
const stream = (text) => follow(client.sendMessageStream(request(text)));
const multiturn = async (text) => send('blue', undefined, await send(text));

async function poll(text) {
  const { id } = await start(text);
  while (!finished()) {
    await sleep(50);
    saw.task(await client.getTask(a2a.GetTaskRequest.fromJSON({ id })));
  }
}

async function cancel(text) {
  const { id } = await start(text);
  await sleep(200);
  saw.task(await client.cancelTask(a2a.CancelTaskRequest.fromJSON({ id })));
}

async function subscribe(text) {
  const { id } = await start(text);
  await follow(client.resubscribeTask(a2a.SubscribeToTaskRequest.fromJSON({ id })));
}

async function push(text) {
  const inbox = new EventEmitter();
  const bodies = on(inbox, 'body');
  const server = createServer(async (req, res) => {
    const body = await json(req);
    res.writeHead(204).end(() => inbox.emit('body', body));
  });
  await once(server.listen(Number(args['webhook-port']), '127.0.0.1'), 'listening');
  const url = args['webhook-url'] ?? `http://127.0.0.1:${server.address().port}/hook`;
  const { id } = await start(text, { taskPushNotificationConfig: { url, token: 'peer-token' } });
  for await (const [body] of bodies) {
    const { status } = body.task ?? body.statusUpdate ?? body; // 0.3 posts a bare Task
    if (status) sawState(plain(status.state));
    if (finished()) break;
  }
  saw.task(await client.getTask(a2a.GetTaskRequest.fromJSON({ id })));
}

// scenario: [steps, text sent, last state expected, how the answer begins]
const SCENARIOS = {
  send: [send, 'echo ping', 'completed', 'ping'],
  stream: [stream, 'chunks 3', 'completed', '[0][1][2]'],
  poll: [poll, 'slow 0.5', 'completed', 'done'],
  multiturn: [multiturn, 'ask', 'completed', 'you said blue'],
  cancel: [cancel, 'slow 30', 'canceled', ''],
  hello: [send, 'hello', 'message', 'hello from '],
  push: [push, 'slow 0.3', 'completed', 'done'],
  subscribe: [subscribe, 'slow 1', 'completed', 'done'],
  fail: [send, 'fail', 'failed', 'failed on purpose'],
  parts: [send, 'parts', 'completed', 'café'],
};

async function play() {
  const [steps, text, state, answer] = SCENARIOS[args.scenario];
  const cardResolver = new DefaultAgentCardResolver({ legacyCompat });
  const card = await cardResolver.resolve(baseUrl);
  if (args.protocol) {
    card.supportedInterfaces = card.supportedInterfaces.filter((i) => i.protocolVersion.startsWith(args.protocol));
  }
  const transports = [new BINDINGS[args.binding]({ legacyCompat })];
  client = await new ClientFactory({ transports, cardResolver }).createFromAgentCard(card);
  await steps(args.text ?? text);
  const ok = seen.states.at(-1) === (args.expect ?? state) && seen.text.startsWith(args.text ? '' : answer);
  return { ok, ...seen };
}

const defaultText = args.text;
let allOk = true;
for (const scenario of scenarios) {
  [args.scenario, args.text = defaultText] = scenario.split(':');
  seen = { states: [], text: '' };
  const deadline = sleep(args.timeout * 1000, { ok: false, error: 'TimeoutError' });
  const facts = await Promise.race([play(), deadline]).catch((error) => {
    console.error(String(error));
    return { ok: false, error: error.name };
  });
  allOk &&= facts.ok;
  await new Promise((written) => process.stdout.write(`${JSON.stringify({ scenario, ...facts })}\n`, written));
}
process.exit(allOk ? 0 : 1);
