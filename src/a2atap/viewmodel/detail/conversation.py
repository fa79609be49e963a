"""The messages that a caller and a peer exchanged about one task, and the task's artifacts."""

from collections.abc import Iterable, Iterator, Sequence

from a2atap.protocol import operations as op
from a2atap.query.rows import Row
from a2atap.util.text import one_line
from a2atap.util.values import Json, get_in, list_at, string_at
from a2atap.viewmodel.blocks import Block, Heading, Parts
from a2atap.viewmodel.content.delivery import PeerMessages, appended_to, artifact_passages
from a2atap.viewmodel.content.passages import gist, message_gist, passages
from a2atap.viewmodel.related import RelatedRows


def conversation(related: RelatedRows, calls: Iterable[Row]) -> Iterator[Parts]:
    """Yield the messages in order. A message that several polls repeat is yielded once."""
    turn = PeerMessages()
    for call in calls:
        if call["method"] in op.SENDS:
            yield from _peer_blocks(turn)
            turn = PeerMessages()
            yield from Parts.of(passages(list_at(call["request"], "message", "parts")), "caller")
        for event in (each for each in related.events(call) if each["kind"] != "artifact"):
            turn.add(message_in(event["body"]), event["kind"], event["state"], call["id"])
    yield from _peer_blocks(turn)


def message_in(body: Json) -> Json:
    """Return the message that an event's body is, or that its status has."""
    subject = get_in(body, "task") or get_in(body, "statusUpdate") or body
    return get_in(body, "message") or get_in(subject, "status", "message")


def event_text(event: Row) -> str:
    """Return the `text` field of an event for a person to read."""
    body = event["body"]
    artifacts = [get_in(body, "artifactUpdate", "artifact"), *list_at(get_in(body, "task") or body, "artifacts")]
    found = (passage for artifact in artifacts for passage in passages(list_at(artifact, "parts")))
    return gist(found) or message_gist(message_in(body)) or event["text"] or ""


def artifact_sections(related: RelatedRows, calls: Sequence[Row], artifacts: Sequence[Json]) -> Iterator[Block]:
    events = (event for call in calls for event in related.events(call) if event["kind"] == "artifact")
    has_several_parts = any(len(list_at(artifact, "parts")) > 1 for artifact in artifacts)
    chunked = appended_to(get_in(event["body"], "artifactUpdate") for event in events) if has_several_parts else set()
    for artifact in artifacts:
        name = string_at(artifact, "name") or string_at(artifact, "artifactId") or ""
        yield Heading(f"Artifact {one_line(name)}")
        yield from Parts.of(artifact_passages(artifact, chunked))


def _peer_blocks(turn: PeerMessages) -> Iterator[Parts]:
    for message in turn.messages():
        for passage in message:
            yield from Parts.of([passage], "peer")
