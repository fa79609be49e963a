"""Replays a recording in this process, for tests that need no socket."""

import asyncio
import json
import shlex
from dataclasses import replace
from pathlib import Path

from a2atap.cassette.reader import read_cassette
from a2atap.cassette.writer import write_cassette
from a2atap.http.framing import payload_of
from a2atap.model.cassettes import Cassette
from a2atap.model.response_stream import as_stream
from a2atap.model.runs import RunConfig
from a2atap.model.traffic import EndReason, Exchange, Frame, FrameKind, Peer, RecordedResponse, Request
from a2atap.protocol.decode.requests import decode_request
from a2atap.replay.matching.misses import Miss
from a2atap.replay.replayer import Replayer, replay_setup
from a2atap.store.read.cassettes import as_cassette
from a2atap.store.read.recording import Recording
from support.recordings import DB, record
from support.traffic import SSE, Step, message, rpc


def save(path="c.jsonl"):
    with Recording.open(DB) as opened:
        write_cassette(as_cassette(opened), Path(path))
    return Path(path)


def cassette_of(*steps, path="c.jsonl", **setup):
    record(*steps, **setup)
    return save(path)


def timed(*steps, spans=None, peers=None, causes=None):
    """A cassette in memory, not redacted. Call n lasts from n to n + 0.5 seconds, unless `spans[n]` says otherwise."""
    exchanges = []
    for number, step in enumerate(steps, start=1):
        began, ended = (spans or {}).get(number, (number, number + 0.5))
        form = FrameKind.SSE if step.reply_headers == SSE else FrameKind.BODY
        frames = [Frame(ended, chunk, form) for chunk in step.chunks]
        reply = RecordedResponse(ended, step.status, tuple(step.reply_headers.items()), frames)
        exchange = Exchange(
            (peers or {}).get(number, "peer"), began, request_of(step), reply, None, EndReason.OK, ended
        )
        exchanges.append(replace(exchange, cause=(causes or {}).get(number)))
    named = tuple(Peer(name, "http://peer") for name in dict.fromkeys(each.peer for each in exchanges))
    return Cassette("c.jsonl", RunConfig("cassette", named), 0, exchanges)


def request_of(step):
    return Request(step.method, f"http://peer{step.path}", tuple(step.request_headers.items()), step.request_bytes)


def documents(parts):
    return [json.loads(data) for part in parts if isinstance(part, Frame) and (data := payload_of(part))]


def drain(response):
    async def collect():
        return [part async for part in as_stream(response)]

    return asyncio.run(asyncio.wait_for(collect(), 10))


class Client:
    def __init__(self, source="c.jsonl", **options):
        cassette = source if isinstance(source, Cassette) else read_cassette(Path(source))
        self.replayer = Replayer(cassette, replay_setup(cassette), **options)

    def begin(self, step, peer="peer"):
        request = request_of(step)
        return self.replayer.answer(peer, request, decode_request(request), ())

    def call(self, method, params, rpc_id=1, **more):
        """Returns the reply's JSON document, a list of them for a stream, or a Miss."""
        response = self.begin(Step(rpc(method, params, rpc_id), [], **more))
        if isinstance(response, Miss):
            return response
        found = documents(response if isinstance(response, list) else drain(response))
        return found if "Stream" in method or "Subscribe" in method else found[0]

    def send(self, text="hi", **fields):
        """Sends a message, and returns the task or a Miss."""
        reply = self.call("SendMessage", {"message": message(text, **fields)})
        return reply if isinstance(reply, Miss) else reply["result"]["task"]

    def poll(self, task_id="t1", **params):
        reply = self.call("GetTask", {"id": task_id, **params})
        return reply.get("result") or reply["error"]["code"]


def said(task):
    """The text of a task's artifacts, or "miss"."""
    return "miss" if isinstance(task, Miss) else gist(task).partition(" ")[2]


def advised(miss):
    """The paths that a miss tells the user to ignore."""
    return shlex.split(str(miss).partition("add: ")[2])[1::2]


def gist(task):
    """Summarises a task as its state and its text. An error code is returned unchanged."""
    if not isinstance(task, dict):
        return task
    text = "".join(part["text"] for artifact in task.get("artifacts", ()) for part in artifact["parts"])
    return f"{task['status']['state'].removeprefix('TASK_STATE_').lower()} {text}".strip()
