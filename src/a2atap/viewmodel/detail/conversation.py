"""The messages that a caller and a peer exchanged about one task."""

from collections.abc import Iterable, Iterator

from a2atap.protocol import operations as op
from a2atap.query.rows import Row
from a2atap.util.values import get_in, list_at
from a2atap.viewmodel.blocks import Parts
from a2atap.viewmodel.related import RelatedRows


def conversation(related: RelatedRows, calls: Iterable[Row]) -> Iterator[Parts]:
    """Yield the messages in order. A message that several polls repeat is yielded once."""
    last_message = None
    for call in calls:
        if call["method"] in op.SENDS:
            last_message = None
            yield Parts.of(get_in(call["request"], "message"), "caller")
        for event in (each for each in related.events(call) if each["kind"] != "artifact"):
            body = event["body"]
            subject = get_in(body, "task") or get_in(body, "statusUpdate") or body
            message = get_in(body, "message") or get_in(subject, "status", "message")
            if list_at(message, "parts") and message != last_message and get_in(message, "role") != "ROLE_USER":
                last_message = message
                yield Parts.of(message, "peer")
