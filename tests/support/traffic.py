"""Builders for A2A 1.0 JSON-RPC traffic, valid unless told otherwise."""

import json
import uuid
from dataclasses import dataclass, field

JSON = {"Content-Type": "application/json"}
SSE = {"Content-Type": "text/event-stream"}
CARD_PATH = "/.well-known/agent-card.json"
CUT = object()


@dataclass
class Step:
    """A request and the peer's reply. A chunk is bytes, a threading.Event to wait for, or CUT."""

    request: object
    chunks: list
    reply_headers: dict = field(default_factory=JSON.copy)
    status: int | None = 200
    """None to hang up without a word."""
    path: str = "/"
    headers: dict = field(default_factory=lambda: {"A2A-Version": "1.0"})
    verb: str | None = None

    @property
    def method(self):
        return self.verb or ("GET" if self.request is None else "POST")

    @property
    def request_bytes(self):
        return encode(self.request) if self.request is not None else b""

    @property
    def request_headers(self):
        return self.headers if self.request is None else JSON | self.headers

    @property
    def reply_bytes(self):
        return b"".join(chunk for chunk in self.chunks if isinstance(chunk, bytes))


def encode(value):
    return value if isinstance(value, bytes) else json.dumps(value).encode()


def message(text, role="USER", **more):
    return {"messageId": str(uuid.uuid4()), "role": f"ROLE_{role}", "parts": [{"text": text}], **more}


def status(state, second=None, says=None):
    stamp = {} if second is None else {"timestamp": f"2026-01-05T10:00:{second:02}Z"}
    return {"state": f"TASK_STATE_{state}", **stamp, **({"message": message(says, "AGENT")} if says else {})}


def task(state, *texts, id="t1", second=None, says=None, **more):
    artifacts = {"artifacts": [{"artifactId": "a1", "parts": [{"text": text} for text in texts]}]} if texts else {}
    return {"id": id, "contextId": "c1", "status": status(state, second, says), **artifacts, **more}


def update(state, id="t1", **details):
    return {"statusUpdate": {"taskId": id, "contextId": "c1", "status": status(state, **details)}}


def chunk(text, artifact="a1", id="t1", **more):
    body = {"artifactId": artifact, "parts": [{"text": text}]}
    return {"artifactUpdate": {"taskId": id, "contextId": "c1", "artifact": body, **more}}


def lifecycle(*texts, id="t1"):
    chunks = [chunk(text, id=id, append=index > 0) for index, text in enumerate(texts)]
    return [{"task": task("SUBMITTED", id=id)}, update("WORKING", id), *chunks, update("COMPLETED", id)]


def rpc(method, params, rpc_id=1):
    return {"jsonrpc": "2.0", "id": rpc_id, "method": method, "params": params}


def result(value, rpc_id=1):
    return encode({"jsonrpc": "2.0", "id": rpc_id, "result": value})


def error(code, text="no"):
    return encode({"jsonrpc": "2.0", "id": 1, "error": {"code": code, "message": text}})


def frames(events, eol=b"\n"):
    return [b"data: " + result(event) + eol * 2 if isinstance(event, dict) else event for event in events]


def _sent(said):
    return {"message": message(said) if isinstance(said, str) else said}


def send(reply, said="hi", **more):
    """`reply` is a task, or the raw bytes."""
    return Step(
        rpc("SendMessage", _sent(said)), [reply if isinstance(reply, bytes) else result({"task": reply})], **more
    )


def stream(events, said="hi", reply_headers=SSE, **more):
    return Step(rpc("SendStreamingMessage", _sent(said)), frames(events), reply_headers, **more)


def subscribe(events, id="t1"):
    return Step(rpc("SubscribeToTask", {"id": id}), frames(events), SSE)


def poll(snapshot, method="GetTask"):
    return Step(rpc(method, {"id": snapshot["id"]}), [result(snapshot)])


def card(url="ORIGIN/", **changes):
    body = {
        "name": "Stationer",
        "description": "Sells paper.",
        "version": "1.0.0",
        "supportedInterfaces": [{"url": url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}],
        "capabilities": {"streaming": True},
        "defaultInputModes": ["text/plain"],
        "defaultOutputModes": ["text/plain"],
        "skills": [{"id": "sell", "name": "Sell", "description": "Takes an order.", "tags": ["paper"]}],
        **changes,
    }
    return {key: value for key, value in body.items() if value is not None}


def fetch_card(body, path=CARD_PATH, **more):
    return Step(None, [encode(body)], path=path, **more)


def bearer(token):
    return {"A2A-Version": "1.0", "Authorization": f"Bearer {token}"}
