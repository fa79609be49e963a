"""Reads the ids of a whole cassette, A2A calls included."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from a2atap.model.traffic import CallKind, Exchange, Headers
from a2atap.protocol import operations as op
from a2atap.replay.captured.calls import CassetteCall
from a2atap.replay.captured.deltas import StreamedTexts
from a2atap.replay.captured.invented_ids import ID, RecordedIds
from a2atap.replay.tasks.recorded_tasks import RecordedCall
from a2atap.util import jsontext
from a2atap.util.values import Json, string_at


class _Sighting(NamedTuple):
    is_onward: bool
    """A peer's own calls come last. To the client, an id that the peer invented is one that it issued."""
    at: float
    add: Callable[[], None]


def read_ids(
    a2a_calls: Sequence[RecordedCall], captured: Sequence[CassetteCall], live: Collection[CallKind] = ()
) -> RecordedIds:
    """The servers of the `live` kinds will issue other ids than they did, so those count as the client's."""
    messages = [call.a2a_request.params for call in a2a_calls if call.a2a_request.method in op.SENDS]
    own = (string_at(each, "message", key) or "" for each in messages for key in ("messageId", "contextId"))
    ids = RecordedIds(frozenset(id_ for value in own for id_ in ID.findall(value)))

    def sightings(exchange: Exchange, text: str, document: Json, *, is_onward: bool) -> Iterator[_Sighting]:
        yield _Sighting(
            is_onward, exchange.at, partial(ids.add_sent, _lines(exchange.request.headers) + text, document)
        )
        if reply := exchange.reply:
            yield _Sighting(is_onward, reply.at, partial(ids.add_issued, _lines(reply.headers)))
            frames = reply.frames if exchange.kind not in live else []
            for streamed in StreamedTexts(exchange.request, frames).texts() if exchange.kind is CallKind.MODEL else ():
                yield _Sighting(is_onward, frames[0].at, partial(ids.add_issued, streamed))
            for frame in frames:
                yield _Sighting(is_onward, frame.at, partial(ids.add_issued, frame.data.decode(errors="replace")))

    found: list[_Sighting] = []
    for call in a2a_calls:
        document, request = call.a2a_request.document, call.exchange.request
        if request.is_push:
            found.append(_Sighting(False, call.exchange.at, partial(ids.add_issued, jsontext.dump(document))))
        else:
            text = f"{request.url} {jsontext.dump(document)}"
            found += sightings(call.exchange, text, document, is_onward=bool(call.task and call.task.is_onward))
    for each in captured:
        found += sightings(each.exchange, each.content.text, each.content.body, is_onward=each.is_onward)
    for sighting in sorted(found, key=lambda each: each[:2]):
        sighting.add()
    return ids


def _lines(headers: Headers) -> str:
    return "".join(f"{name}: {value}\n" for name, value in headers)
