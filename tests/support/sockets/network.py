"""What a network may have besides peers: private authorities, and a company's proxy."""

import contextlib
import re
import select
import socket
import socketserver
import ssl
import threading
from urllib.parse import urlsplit

import httpx
import trustme


def private_tls(name="127.0.0.1"):
    """A server's context. Its authority is in ca.pem, and its key and certificate in server.pem."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.cert_pem.write_to_path("ca.pem")
    (certificate := authority.issue_cert(name)).configure_cert(context)
    certificate.private_key_and_cert_chain_pem.write_to_path("server.pem")
    return context


def through(tap, login="", trusting=None, **options):
    """A client of the tap as a proxy."""
    context = ssl.create_default_context(cafile=trusting or tap.ca)
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    return httpx.Client(proxy=tap.proxy.replace("//", f"//{login}"), verify=context, trust_env=False, **options)


def ask(client, url, step):
    return client.request(step.method, url + step.path, content=step.request_bytes, headers=step.request_headers)


class _Proxying(socketserver.BaseRequestHandler):
    def handle(self):
        head = b""
        while not head.endswith(b"\r\n\r\n"):
            if not (byte := self.request.recv(1)):
                return
            head += byte
        self.server.heads.append(head.decode())
        verb, target = head.decode().split()[:2]
        port = urlsplit(target if "//" in target else f"//{target}").port
        with socket.create_connection(("127.0.0.1", port)) as onward, contextlib.suppress(OSError):
            self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n") if verb == "CONNECT" else onward.sendall(
                re.sub(rb"http://[^/]+", b"", head, count=1)
            )
            other = {onward: self.request, self.request: onward}
            while (ready := select.select([*other], [], [], 30)[0]) and (data := ready[0].recv(2**16)):
                other[ready[0]].sendall(data)


@contextlib.contextmanager
def company_proxy():
    """It takes every name for 127.0.0.1, and keeps the head of each connection's first request."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Proxying) as server:
        server.daemon_threads, server.heads, server.address = True, [], f"127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
