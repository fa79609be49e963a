// node node_client.mjs PLAIN_URL SECURE_URL: calls test_node.py's server in each way, and prints what it saw.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import net from 'node:net';
import { text } from 'node:stream/consumers';

const LARGE = 'x'.repeat(2 ** 20);

async function get(url, options = {}) {
  const [response] = await once((url.startsWith('https') ? https : http).get(url, options), 'response');
  return text(response);
}

async function abortedStream(url) {
  const controller = new AbortController();
  const reader = (await fetch(`${url}/endless`, { signal: controller.signal })).body.getReader();
  const first = Buffer.from((await reader.read()).value).toString();
  controller.abort();
  return [first, await reader.read().catch((error) => error.name)];
}

async function calls(url) {
  const { Agent } = url.startsWith('https') ? https : http;
  const redirected = await fetch(`${url}/redirect`);
  const dispatcher = new globalThis[Symbol.for('undici.globalDispatcher.1')].constructor({ bodyTimeout: 0 });
  const script = `fetch('${url}/child').then((r) => r.text()).then((t) => process.stdout.write(t))`;
  return {
    redirect: [await redirected.text(), redirected.url === `${url}/moved`],
    large: (await (await fetch(url, { method: 'POST', body: LARGE })).text()) === LARGE,
    abort: await abortedStream(url),
    dispatcher: await (await fetch(`${url}/dispatcher`, { dispatcher })).text(),
    get: await get(`${url}/get`),
    agent: await get(`${url}/agent`, { agent: new Agent({ keepAlive: true, ca: readFileSync('ca.pem') }) }),
    child: execFileSync(process.execPath, ['-e', script], { encoding: 'utf8' }),
  };
}

const [plain, secure] = process.argv.slice(2);
const proxy = new URL(process.env.HTTP_PROXY);
const login = btoa(decodeURIComponent(`${proxy.username}:${proxy.password}`));
const headers = { Host: new URL(plain).host, 'Proxy-Authorization': `Basic ${login}` };
const socket = net.connect({ host: '127.0.0.1', port: new URL(plain).port });
await once(socket, 'connect');
console.log(
  JSON.stringify({
    plain: await calls(plain),
    secure: await calls(secure),
    byItself: await get(proxy.origin, { path: `${plain}/itself`, headers, agent: new http.Agent() }),
    socketPort: socket.remotePort,
  }),
);
socket.destroy();
