"""Reads the tokens that a peer declares in the metadata of its replies."""

import re
from collections.abc import Iterable, Iterator

from a2atap.model.tokens import Tokens
from a2atap.util.values import Json, Object, get_in, list_at, object_at, string_at

_ADK_KEYS = ("adk_usage_metadata", "kagent_usage_metadata")
_EXTENSION = re.compile(r"cost|usage", re.IGNORECASE)
_INPUT = ("inputtokens", "prompttokens", "prompttokencount")
_OUTPUT = ("outputtokens", "completiontokens", "candidatestokencount")
_MOST_TOKENS = 2**53


def declared_usage(subjects: Iterable[Json]) -> Tokens | None:
    """Returns the usage that a delegation's tasks, messages and updates declare, or None if they declare none.

    Streams and polls repeat their figures. An extension gives a running total, so its largest figure counts. Google's
    ADK gives one for each model call, and no id for the call. But a prompt grows with each call of an agent's
    invocation, so figures with the same prompt size belong to the same call.
    """
    totals: list[Tokens] = []
    by_model_call: dict[tuple[str | None, str | None, int | None], list[Tokens]] = {}
    for holder in (holder for subject in subjects for holder in _holders(subject)):
        metadata = object_at(holder, "metadata")
        for key, value in _declarations(holder, metadata):
            if (tokens := _tokens_in(value)) == Tokens():
                continue
            if key in _ADK_KEYS:
                prefix = key.removesuffix("usage_metadata")
                invocation, author = (string_at(metadata, prefix + name) for name in ("invocation_id", "author"))
                by_model_call.setdefault((invocation, author, tokens.input_tokens), []).append(tokens)
            else:
                totals.append(tokens)
    if totals:
        return Tokens.largest(totals)
    # A copy of a figure, on a message or an artifact, may lack the ids that the update had.
    identified = {size for invocation, _, size in by_model_call if invocation}
    calls = [found for (invocation, _, size), found in by_model_call.items() if invocation or size not in identified]
    return Tokens.total(map(Tokens.largest, calls)) if calls else None


def _holders(subject: Json) -> Iterator[Json]:
    """Yields everything in a task, a message or an update that can have metadata, except the client's messages."""
    history = [each for each in list_at(subject, "history") if get_in(each, "role") == "ROLE_AGENT"]
    inner = [get_in(subject, "status", "message"), get_in(subject, "artifact"), *list_at(subject, "artifacts")]
    for holder in (subject, *inner, *history):
        yield holder
        yield from list_at(holder, "parts")


def _declarations(holder: Json, metadata: Object) -> Iterator[tuple[str, Json]]:
    """Yields each value that may be a usage, with its key. A data part is named by its media type."""
    yield from ((key, value) for key, value in metadata.items() if _EXTENSION.search(key))
    media_type = string_at(holder, "mediaType") or string_at(metadata, "mimeType") or ""
    if _EXTENSION.search(media_type):
        yield media_type, get_in(holder, "data")


def _tokens_in(value: Json) -> Tokens:
    usage = object_at(value, "usage") or object_at(value)
    counts = {
        name.replace("_", "").lower(): int(count)
        for name, count in usage.items()
        if type(count) in (int, float) and 0 <= count < _MOST_TOKENS  # protobuf's Struct makes every number a float
    }
    prompt, answer = (next((counts[name] for name in names if name in counts), None) for names in (_INPUT, _OUTPUT))
    thoughts = counts.get("thoughtstokencount")
    return Tokens(prompt, answer if thoughts is None else (answer or 0) + thoughts)
