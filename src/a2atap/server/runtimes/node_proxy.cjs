// Preloaded through NODE_OPTIONS. Makes fetch, undici, http and https obey HTTP_PROXY, HTTPS_PROXY and NO_PROXY.
//
// Only the socket changes: when one of them opens a connection, it gets a CONNECT tunnel. So streams, aborts, redirects
// and an agent's own settings work as they did. Other sockets, such as a database's, are left alone.
'use strict';

const diagnostics = require('node:diagnostics_channel');
const fs = require('node:fs');
const http = require('node:http');
const net = require('node:net');
const querystring = require('node:querystring');
const { Duplex } = require('node:stream');
const tls = require('node:tls');

/** @param {string} name */
const variable = (name) => process.env[name] || process.env[name.toUpperCase()] || '';
/** @param {string} host */
const unbracketed = (host) => host.replace(/^\[|\]$/g, '');
/** @param {{host?: string, port?: number | string}} options */
const authorityOf = ({ host = 'localhost', port }) => `${net.isIPv6(host) ? `[${host}]` : host}:${port}`;
/** @param {URL} url */
const addressOf = (url) => ({
  host: unbracketed(url.hostname),
  port: Number(url.port || (url.protocol === 'https:' ? 443 : 80)),
});
/** @param {string} text */
const httpUrl = (text) => (text.startsWith('http://') && URL.canParse(text) ? new URL(text) : undefined);

const plainProxy = httpUrl(variable('http_proxy'));
const secureProxy = httpUrl(variable('https_proxy'));
/** Each entry as a suffix of ".host" or ".host:port". That of "*" is empty, and so matches all. */
const noProxy = (variable('no_proxy').toLowerCase().match(/[^\s,]+/g) ?? []).map((entry) =>
  entry === '*' ? '' : entry.replace(/^\*?\.?/, '.'),
);

/** A connection to a proxy is never tunnelled: the program, or a later Node, is already proxying by itself. */
const knownProxies = new Set([plainProxy, secureProxy].flatMap((url) => (url ? authorityOf(addressOf(url)) : [])));

/** The host and port to which an HTTP client is about to connect. */
let expected = '';

/** @param {{method: string, path: string}} request */
const isForProxy = ({ method, path }) => method === 'CONNECT' || /^https?:/.test(path);

/**
 * Whether the options of a new socket are those of the expected connection, and it should go through the proxy.
 * @param {any} options
 */
function needsTunnel(options) {
  if (!expected || !options?.port || options.path || options.socket || authorityOf(options) !== expected) return false;
  const names = [options.host ?? 'localhost', expected].map((name) => `.${name.toLowerCase()}`);
  const isExempt = noProxy.some((suffix) => names.some((name) => name.endsWith(suffix)));
  const isProxy = knownProxies.has(expected);
  expected = '';
  return !isExempt && !isProxy;
}

// undici, which is behind fetch, announces each request and each connection. That goes for a copy from npm too.
diagnostics.subscribe('undici:request:create', (/** @type {any} */ { request }) => {
  if (request.origin && isForProxy(request)) knownProxies.add(authorityOf(addressOf(new URL(request.origin))));
});
diagnostics.subscribe('undici:client:beforeConnect', (/** @type {any} */ { connectParams: { protocol, host } }) => {
  expected = authorityOf(addressOf(new URL(`${protocol}//${host}`)));
  queueMicrotask(() => (expected = ''));
});

// The agents of http and https both open their connections here.
const agent = /** @type {any} */ (http.Agent.prototype);
const { createSocket } = agent;
agent.createSocket = function (/** @type {http.ClientRequest} */ request, /** @type {any[]} */ ...rest) {
  expected = isForProxy(request) ? '' : authorityOf(rest[0]);
  try {
    return createSocket.call(this, request, ...rest);
  } finally {
    expected = '';
  }
};

const connectPlainly = net.Socket.prototype.connect;
net.Socket.prototype.connect = function (/** @type {any[]} */ ...args) {
  const [options, onConnect] = args.flat(); // net.connect passes its arguments as one array
  if (!plainProxy || this instanceof tls.TLSSocket || !needsTunnel(options)) {
    return Reflect.apply(connectPlainly, this, args);
  }
  if (onConnect) this.once('connect', onConnect);
  return openTunnel(this, plainProxy, authorityOf(options));
};

const connectSecurely = tls.connect;
tls.connect = function (/** @type {any[]} */ ...args) {
  const [options, onConnect] = args;
  if (!secureProxy || !needsTunnel(options)) return Reflect.apply(connectSecurely, this, args);
  const tunnel = openTunnel(new net.Socket(), secureProxy, authorityOf(options));
  const socket = connectSecurely({ ...options, ...withExtraRoots(options), socket: asStream(tunnel) }, onConnect);
  if (options.timeout) socket.setTimeout(options.timeout);
  // An idle connection must not keep the program running.
  socket.ref = () => (tunnel.ref(), socket);
  socket.unref = () => (tunnel.unref(), socket);
  return socket;
};

/**
 * Connects `socket` to `authority` through the proxy. It can be written to at once, and its reader never sees the
 * proxy's answer to CONNECT.
 * @param {net.Socket} socket
 * @param {URL} proxy
 * @param {string} authority
 */
function openTunnel(socket, proxy, authority) {
  const lines = [`CONNECT ${authority} HTTP/1.1`, `Host: ${authority}`];
  if (proxy.username || proxy.password) {
    const login = Buffer.from(querystring.unescape(`${proxy.username}:${proxy.password}`));
    lines.push(`Proxy-Authorization: Basic ${login.toString('base64')}`);
  }
  Reflect.apply(connectPlainly, socket, [addressOf(proxy)]);
  socket.setNoDelay().write(`${lines.join('\r\n')}\r\n\r\n`);

  const { push, bytesWritten } = socket;
  let received = Buffer.alloc(0);
  socket.push = (chunk) => {
    if (chunk === null) return push.call(socket, null);
    received = Buffer.concat([received, chunk]);
    const end = received.indexOf('\r\n\r\n');
    if (end < 0) return true;
    const [status] = received.toString('latin1', 0, end).split('\r\n');
    if (!/^HTTP\/1\.[01] 2/.test(status)) {
      const error = new Error(`the proxy at ${proxy.host} refused a tunnel to ${authority}: ${status}`);
      // fetch misses an error that comes before its first write, and would then never settle.
      if (socket.bytesWritten > bytesWritten) socket.destroy(error);
      socket.write = () => (socket.destroy(error), false);
      socket.push = () => false;
      return false;
    }
    socket.push = push;
    return socket.push(received.subarray(end + 4));
  };
  return socket;
}

/**
 * Hides that `socket` is one. TLS would otherwise read from the system directly, and meet the answer to CONNECT.
 * @param {net.Socket} socket
 */
function asStream(socket) {
  const stream = new Duplex({
    read: () => socket.resume(),
    write: (chunk, encoding, done) => socket.write(chunk, encoding, done),
    final: (done) => socket.end(done),
    destroy: (error, done) => (socket.destroy(), done(error)),
  });
  socket.on('data', (chunk) => stream.push(chunk) || socket.pause());
  socket.on('end', () => stream.push(null));
  socket.on('error', (error) => stream.destroy(error));
  return stream;
}

/**
 * Node leaves out NODE_EXTRA_CA_CERTS, and so the tap's certificate, where a program gives roots of its own.
 * @param {tls.ConnectionOptions} options
 */
function withExtraRoots({ ca }) {
  const file = process.env.NODE_EXTRA_CA_CERTS;
  return ca && file ? { ca: [ca, fs.readFileSync(file)].flat() } : {};
}
