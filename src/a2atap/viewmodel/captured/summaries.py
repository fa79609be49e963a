"""The few words that stand for a model, tool or HTTP call in a tree, a list or a diagram."""

from collections.abc import Iterable, Iterator
from heapq import merge

from a2atap.query.rows import Row
from a2atap.query.sources import CAPTURED_SOURCES, MODEL_CALLS, TOOL_CALLS, Source
from a2atap.store.read.recording import Recording
from a2atap.util.text import pluralize
from a2atap.viewmodel.captured.phrases import NOUNS, request_line, tool_invocation


def in_time_order(recording: Recording, sources: Iterable[Source], **equal: object) -> Iterator[Row]:
    return merge(*(recording.rows(source, **equal) for source in sources), key=lambda row: row.began)


def captured_counts(recording: Recording, **equal: object) -> list[str]:
    """Return a phrase such as "2 model calls" for each kind that has any."""
    counts = {NOUNS[source.kind]: recording.count(source, **equal) for source in CAPTURED_SOURCES}
    return [pluralize(count, noun) for noun, count in counts.items() if count]


def server_of(row: Row) -> str:
    """Return the name of the listener that the call went through, or else the server's host and port."""
    return str(row.columns["_peer"])


def callee_of(row: Row) -> str:
    """Return whom any row with a peer or a server asked. For a model call, that is the model."""
    return (row["model"] if row.source is MODEL_CALLS else None) or server_of(row)


def asked(recording: Recording, row: Row) -> str:
    if row.source is TOOL_CALLS:
        return tool_invocation(row["tool"], row["arguments"])
    return (row["text"] if row.source is MODEL_CALLS else None) or request_line(recording.exchange(row))


def tools_asked_for(row: Row) -> str:
    names = row["tools"] if row.source is MODEL_CALLS else None
    return f"asks for {', '.join(names)}" if names else ""
