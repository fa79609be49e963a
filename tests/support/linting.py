"""Lints steps without a socket or a clock. A number among a step's chunks is that many seconds of silence."""

from dataclasses import replace

from a2atap.lint.linter import lint
from a2atap.model.traffic import EndReason, Frame, Request
from a2atap.redaction.capture import Capture
from a2atap.redaction.redactor import Redactor
from a2atap.redaction.rules import RedactionRules
from support.traffic import CUT

HERE = "http://127.0.0.1:9000"
UNREACHABLE, CLIENT_LEAVES, RUN_ENDS = EndReason.UNREACHABLE, EndReason.CLIENT_CLOSED, EndReason.INTERRUPTED
"""Among a step's chunks, each of these is how the call ends."""


def at(origin, step, peer="peer"):
    """The step, to a peer at another origin."""
    return origin, peer, step


def exchanges(steps):
    redactor, now = Redactor(RedactionRules(), b"salt"), 1000.0
    for number, entry in enumerate(steps, start=1):
        origin, peer, step = entry if isinstance(entry, tuple) else at(HERE, entry)
        is_push = "://" in step.path
        url = step.path if is_push else origin + step.path
        request = Request(step.method, url, tuple(step.request_headers.items()), step.request_bytes, is_push=is_push)
        capture, frames = Capture(redactor, peer, now := now + 0.01, request, ("acme",)), []
        if step.status:
            capture.head(now, step.status, tuple(step.reply_headers.items()))
        for chunk in step.chunks:
            now += chunk if isinstance(chunk, float | int) else 0.001
            if isinstance(chunk, bytes):
                frames += capture.data(Frame(now, chunk.replace(b"ORIGIN", origin.encode())))
        is_cut = CUT in step.chunks or not step.status
        endings = (chunk for chunk in step.chunks if isinstance(chunk, EndReason))
        ended = next(endings, EndReason.PEER_CLOSED if is_cut else EndReason.OK)
        frames += capture.end(now, ended, None)
        exchange = capture.exchange
        yield number, replace(exchange, reply=exchange.reply and replace(exchange.reply, frames=frames))


def findings(*steps, keys=()):
    return list(lint(exchanges(steps), keys, is_over=True))


def alarms(*steps):
    return [(each.rule, each.message) for each in findings(*steps) if each.severity != "note"]
