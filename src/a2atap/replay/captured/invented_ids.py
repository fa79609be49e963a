"""Sorts a cassette's ids into those that the client invented and those that are data. See the package's docstring."""

import re
from collections.abc import Iterator
from contextlib import suppress

from a2atap.util import jsontext
from a2atap.util.values import Json, string_at

_UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
ID = re.compile(
    r"(?=[A-Za-z0-9_-]{6})(?:"  # a quick test that most positions fail
    # A word also begins after the escape of a line break, in the text of JSON, or after one in a URL.
    rf"{_UUID}|(?:(?<![A-Za-z0-9\\%])|(?<=\\[nrt])|(?<=%[0-9][0-9A-F]))(?:"
    rf"(?:call|toolu|msg)_(?!{_UUID})[A-Za-z0-9]{{1,64}}+|tooluse_[A-Za-z0-9_-]{{1,64}}+"
    r"|[A-Za-z0-9]{16,64}+|[0-9a-f]{8,15}+"
    r")(?![A-Za-z0-9]))"
)
"""Matches whatever may be an id, in plain text or in the text of JSON."""

_CALL_ID = re.compile(r"(call|toolu|tooluse|msg)_.*[0-9A-Z]|\w+_[0-9a-f]{8,}$")
_HEX = re.compile(rf"{_UUID}|(?=.*[a-f])[0-9a-f]+")
_RUNS = re.compile(r"[0-9]+|[A-Z]+")
_MIN_RUNS = 3

_NAMES = (
    r"(?:message|context|session|run|thread|conversation|invocation|call|tool[ _-]?use|artifact|request|trace|span"
    r"|correlation)[ _-]?id|(?:idempotency|prompt[_-]?cache)[_-]?key|progressToken"
)
_LABEL = re.compile(
    # A whole name, so that `refund_request_id` isn't one, and then what JSON, a repr or a header puts before a value.
    r"(?:(?<![\w-])|(?<=\\[nrt]))(?:(?:x|a2a|adk|parent|root|client|tool|function|mcp|agent)[_-]?)*"
    rf"""(?:{_NAMES})[\\"' ]*[:=][\\"' ]*[\w:.-]*$"""
    # Or a prefix that only a framework uses: ADK's, LangChain's and pydantic-ai's.
    r"|\b(?:adk-|lc_run--|run--|pyd_ai_)$"
    # Or the id of a LangChain message, in its repr.
    r"""|response_metadata=\{\}, (?:name='\w+', )?id='$""",
    re.IGNORECASE,
)
_LABEL_LENGTH = 100

# An object with one of these keys or types is a JSON-RPC call, a message or a tool call, so its `id` is not data.
_KEYS_BESIDE_ID = ({"jsonrpc"}, {"role", "content"}, {"function"}, {"name", "args"}, {"name", "response"})
_TYPES_WITH_ID = ("function_call", "function_call_output", "tool_use", "tool_call", "ai", "human", "tool")


def looks_random(id_: str) -> bool:
    return bool(_HEX.fullmatch(id_) or _CALL_ID.match(id_)) or len(_RUNS.findall(id_)) >= _MIN_RUNS


class RecordedIds:
    """Is shown a cassette's requests and replies in the order of their times. An id's first sighting decides."""

    def __init__(self, of_messages: frozenset[str] = frozenset()) -> None:
        """`of_messages` are the ids that are in the `messageId` or `contextId` of some A2A message."""
        self._of_messages = of_messages
        self.invented: set[str] = set()
        self.data: set[str] = set()
        self.issued: set[str] = set()
        """The data that came from a server, and not from the client."""

    def add_sent(self, text: str, document: Json = None) -> None:
        """Adds the ids in something that a replay doesn't supply. `document` is the JSON in `text`, if it has any."""
        new = [found for found in ID.finditer(text) if found[0] not in self]
        if not new:
            return
        named = {id_ for value in _ids_of_calls(document) for id_ in ID.findall(value)}
        named |= {each[0] for each in new if _LABEL.search(text, max(each.start() - _LABEL_LENGTH, 0), each.start())}
        for id_ in (found[0] for found in new):
            is_invented = (id_ in named or id_ in self._of_messages) and looks_random(id_)
            (self.invented if is_invented else self.data).add(id_)

    def add_issued(self, text: str) -> None:
        new = [id_ for id_ in ID.findall(text) if id_ not in self]
        self.issued.update(new)
        self.data.update(new)

    def __contains__(self, id_: str) -> bool:
        return id_ in self.data or id_ in self.invented


def _ids_of_calls(value: Json) -> Iterator[str]:
    """Yields the `id` of each call and message in `value`, and in any JSON inside its strings."""
    waiting = [value]
    while waiting:
        value = waiting.pop()
        if isinstance(value, str) and value.startswith(("{", "[")) and 'id"' in value.replace("\\", ""):
            with suppress(ValueError):
                waiting.append(jsontext.parse(value))
        elif isinstance(value, list):
            waiting += value
        elif isinstance(value, dict):
            if (id_ := string_at(value, "id")) and (
                value.get("type") in _TYPES_WITH_ID or any(keys <= value.keys() for keys in _KEYS_BESIDE_ID)
            ):
                yield id_
            waiting += value.values()
