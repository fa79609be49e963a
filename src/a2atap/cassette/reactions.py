"""Adds to a cassette what a real model answered to the prompts that a fault changed."""

from dataclasses import replace

from a2atap.model.cassettes import Cassette
from a2atap.model.traffic import CallKind, EndReason

_NOT_ABOUT_THE_PROMPT = (401, 402, 403, 408, 429)


def is_reaction(status: int | None) -> bool:
    """Whether a reply with this status is about the prompt, and not about the key, the quota or the server."""
    return status is not None and status < 500 and status not in _NOT_ABOUT_THE_PROMPT


def with_reactions(cassette: Cassette, run: Cassette) -> Cassette:
    """Returns `cassette` with the calls of a replay's `run` that a real model answered."""
    reactions = [
        replace(call, is_reaction=True)
        for call in run.captured
        if call.kind is CallKind.MODEL
        and call.ended in (EndReason.OK, EndReason.CLIENT_CLOSED)  # a client may leave at the last event
        and is_reaction(call.reply.status if call.reply else None)
    ]
    return cassette.extended_by(replace(run, exchanges=[], captured=reactions))
