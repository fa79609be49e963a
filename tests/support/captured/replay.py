"""Cassettes of model and HTTP calls that are built in memory, and a client that replays them without a socket."""

import json
from dataclasses import replace

from a2atap.model.cassettes import Cassette
from a2atap.model.runs import RunConfig
from a2atap.model.traffic import CallKind, EndReason, Exchange, Frame, FrameKind, Peer, RecordedResponse, Request
from a2atap.redaction.redactor import Redactor
from a2atap.redaction.rules import RedactionRules
from a2atap.replay.matching.misses import Miss
from a2atap.replay.replayer import Replayer, replay_setup
from support.replaying import Client, drain, timed
from support.traffic import Step, encode

CHAT = "https://api.openai.com/v1/chat/completions"
JSON = (("Content-Type", "application/json"),)


def user(text):
    return {"role": "user", "content": text}


def chat(*messages, headers=(), **settings):
    listed = [user(each) if isinstance(each, str) else each for each in messages]
    return Request("POST", CHAT, JSON + headers, encode({"model": "tiny", "messages": listed, **settings}))


def completion(text, **more):
    return encode({"id": "chatcmpl-1", "choices": [{"index": 0, "message": {"content": text}}], **more})


def kind_of(request):
    return CallKind.MODEL if request.url.startswith(CHAT) else CallKind.HTTP


def call(request, reply, status=200, headers=JSON, **fields):
    """`reply` is the text of a completion, the bytes of a body, or the blocks of an event stream."""
    if isinstance(reply, list):
        frames = [Frame(0, block, FrameKind.SSE) for block in reply]
    else:
        frames = [Frame(0, completion(reply) if isinstance(reply, str) else reply)]
    fields = {"ended": EndReason.OK, "kind": kind_of(request), **fields}
    return Exchange("host:443", 0, request, RecordedResponse(0, status, headers, frames), **fields)


def cassette_with(*calls, capture=(CallKind.MODEL, CallKind.MCP, CallKind.HTTP)):
    """Takes captured exchanges and A2A steps. Call n lasts from n to n + 0.5 seconds."""
    exchanges, redactor = [], Redactor(RedactionRules(), None)
    for at, each in enumerate(calls, start=1):
        exchange = timed(each).exchanges[0] if isinstance(each, Step) else each
        reply = exchange.reply
        reply = reply and replace(reply, at=at + 0.1, frames=[replace(frame, at=at + 0.5) for frame in reply.frames])
        request = redactor.request(exchange.request, exchange.kind)
        exchanges.append(replace(exchange, request=request, at=at, ended_at=at + 0.5, reply=reply))
    a2a, captured = ([each for each in exchanges if (each.kind is CallKind.A2A) is wanted] for wanted in (True, False))
    setup = RunConfig("cassette", (Peer("peer", "http://peer"),), capture=capture)
    return Cassette("c.jsonl", setup, 0, a2a, captured=captured)


class Agent(Client):
    def __init__(self, *calls, masks=(), **options):
        cassette = cassette_with(*calls)
        self.replayer = Replayer(cassette, replay_setup(cassette, masks=masks), **options)

    def parts(self, request, kind=None):
        answer = self.replayer.answer_captured(kind or kind_of(request), "host:443", request)
        return answer if isinstance(answer, Miss | list) else drain(answer)

    def fetch(self, request, kind=None):
        """Returns the body of the reply, or a Miss."""
        parts = self.parts(request, kind)
        return parts if isinstance(parts, Miss) else b"".join(each.data for each in parts if isinstance(each, Frame))

    def ask(self, *messages, **settings):
        """Returns the text of the completion, or "miss"."""
        body = self.fetch(chat(*messages, **settings))
        return "miss" if isinstance(body, Miss) else json.loads(body)["choices"][0]["message"]["content"]
