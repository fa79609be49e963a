"""A peer that plays back exact bytes over a real socket, and a client for it."""

import contextlib
import http.client
import threading
import time
from collections import namedtuple
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from support.traffic import CUT

Received = namedtuple("Received", "path headers body")


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _reply(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.received.append(Received(self.path, self.headers, body))
        step = self.server.pending.pop(0)
        if step.status is None:
            self.close_connection = True
            return
        is_chunked = "Content-Length" not in step.reply_headers
        self.send_response_only(step.status)
        for name, value in (step.reply_headers | ({"Transfer-Encoding": "chunked"} if is_chunked else {})).items():
            self.send_header(name, value.replace("ORIGIN", self.server.url))
        self.end_headers()
        with contextlib.suppress(OSError):
            for chunk in step.chunks:
                if chunk is CUT:
                    self.close_connection = True
                    return
                if isinstance(chunk, threading.Event):
                    chunk.wait(30)
                    continue
                chunk = chunk.replace(b"ORIGIN", self.server.url.encode())
                self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk) if is_chunked else chunk)
                time.sleep(0.002)
            self.wfile.write(b"0\r\n\r\n" if is_chunked else b"")

    do_GET = do_POST = do_PUT = do_DELETE = _reply


class _Server(ThreadingHTTPServer):
    request_queue_size = 512

    tls = None

    def finish_request(self, request, address):
        if self.tls:
            try:
                request = self.tls.wrap_socket(request.dup(), server_side=True)
            except OSError:
                time.sleep(0.2)  # lets the alert be read before the reset
                return
        with request:
            super().finish_request(request, address)

    def handle_error(self, *_):
        """Refused handshakes and clients that leave are part of the tests."""


@contextlib.contextmanager
def scripted(*steps, tls=None):
    """Gives these replies in order. ORIGIN in a reply becomes its own origin."""
    server = _Server(("127.0.0.1", 0), _Handler)
    server.pending, server.received, server.tls = list(steps), [], tls
    server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()


def begin(url, step, timeout=15):
    """Sends a step's request and returns the response, unread."""
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=timeout)
    connection.request(
        step.method, step.path, step.request_bytes or None, step.request_headers | {"Connection": "close"}
    )
    return connection.getresponse()


def call(url, step):
    with begin(url, step) as response:
        return response.read()
