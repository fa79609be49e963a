"""What a2atap needs to know about one model API."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import ClassVar
from urllib.parse import unquote

from a2atap.model.traffic import Headers, Request, header
from a2atap.protocol.models.calls import ModelMessage, ModelToolCall
from a2atap.protocol.models.reply_builder import ReplyBuilder
from a2atap.util.urls import target_of
from a2atap.util.values import Json, Object, get_in, string_at

type TextDelta = tuple[str, Object, str]
"""The name of a running text, and the object and the key that hold its next piece."""


class Provider(ABC):
    """One API. Its methods take JSON of any shape, and never raise."""

    name: ClassVar[str]
    routes: ClassVar[re.Pattern[str]]
    """Matches the whole of `route_of(request)` for each call of the API. A group named `model` is the model."""
    error_headers: ClassVar[Headers] = ()

    @abstractmethod
    def recognises(self, request: Request, route: str) -> bool:
        """Whether a request to one of the `routes` is for this API. Other APIs have some of the same routes."""

    @abstractmethod
    def messages(self, document: Json) -> Iterable[ModelMessage]:
        """The conversation in a request's body."""

    def is_stream(self, route: str, document: Json) -> bool:
        return get_in(document, "stream") is True

    @abstractmethod
    def read(self, document: Json, reply: ReplyBuilder) -> None:
        """Adds to `reply` what a whole body or one event says."""

    @abstractmethod
    def deltas(self, document: Json) -> Iterable[TextDelta]:
        """The pieces of running texts in one event: content, reasoning and the arguments of tool calls."""

    @abstractmethod
    def error_body(self, message: str) -> Object:
        """The body with which the API refuses an invalid request."""


def route_of(request: Request) -> str:
    """The method and the path, as in "POST /v1/messages"."""
    return f"{request.verb} {unquote(target_of(request.url).partition('?')[0]).rstrip('/')}"


def mentions(request: Request, name: str) -> bool:
    """Whether the server's address or the client's User-Agent has `name` in it."""
    origin = request.url.removesuffix(target_of(request.url))
    return name in origin.lower() or name in header(request.headers, "user-agent").lower()


def has_keys(request: Request, *keys: bytes) -> bool:
    """Whether the body has these JSON keys. It is not parsed, since this runs for traffic that is only passed on."""
    return all(b'"%s"' % key in request.body for key in keys)


def text_in(content: Json) -> str:
    """The text of content that is a string, or a list of strings and of blocks that have `text`."""
    blocks = content if isinstance(content, list) else [content]
    texts = [block if isinstance(block, str) else string_at(block, "text") for block in blocks]
    return "\n".join(filter(None, texts))


def deltas_in(holder: Json, channel: str, *keys: str) -> Iterator[TextDelta]:
    """A delta for each of `keys` under which `holder` has text."""
    return ((f"{channel}.{key}", holder, key) for key in keys if string_at(holder, key))


def turn(role: str, text: str, calls: list[ModelToolCall], results: list[ModelMessage]) -> list[ModelMessage]:
    """The messages for one turn of an API that puts the results of tools inside the user's turn."""
    return [*results, ModelMessage(role, text, tuple(calls))] if text or calls or not results else results
