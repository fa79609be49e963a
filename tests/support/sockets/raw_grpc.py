"""A gRPC peer that plays back exact bytes, and a client's needs."""

import contextlib
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import grpc
from a2a import types as t


def said(text, role=t.Role.ROLE_USER):
    return t.SendMessageRequest(message=t.Message(message_id="m", role=role, parts=[t.Part(text=text)]))


def channel(url):
    return grpc.insecure_channel(urlsplit(url).netloc, [("grpc.use_local_subchannel_pool", 1)])


@contextlib.contextmanager
def serving(port=0, options=(), **handlers):
    """A server of raw bytes. Each handler takes a request and its context, and yields messages."""
    methods = {name: grpc.unary_stream_rpc_method_handler(handler) for name, handler in handlers.items()}
    with ThreadPoolExecutor(4) as threads:
        server = grpc.server(
            threads, [grpc.method_handlers_generic_handler("lf.a2a.v1.A2AService", methods)], options=options
        )
        server.url = f"http://127.0.0.1:{server.add_insecure_port(f'127.0.0.1:{port}')}"
        server.start()
        yield server
        server.stop(0)
