"""Finds the keys in the paths of webhook URLs. Anyone who knows such a URL can use it, so its key is a secret."""

import re
from collections.abc import Iterator

from a2atap.model.secret_values import UUID, is_ordinary, looks_random

KEY_IN_PATH = re.compile(
    r"(/bot(?=\d+(?::|%3A))|//api\.telegram\.org(?::443)?/(?:file/)?bot|/services/T[A-Z0-9]+/B[A-Z0-9]+/"
    r"|/api(?:/v\d+)?/webhooks/\d{17,20}/|/IncomingWebhook/)([\w:%-]+)"
)
"""A Telegram bot's token, or the key of a Slack, Discord or Teams webhook, with what comes before it in a URL."""

HINTS = ("hook", "callback", "/bot", "/services")
"""A text in lower case that has none of these has no URL that shows itself to be a webhook's."""

_URL = re.compile(r"""://(?:[^\s/?#"'<>]{0,256}@)?(?P<host>[^\s/?#@"'<>]{1,256}+)(?P<path>/[^\s?#"'<>`\\]{0,2048}+)""")
_HOOK_HOST = re.compile(r"(?:web)?hooks?\.", re.IGNORECASE)
_HOOK_SEGMENT = re.compile(r"/(?:(?:web-?)?hook|callback)s?(?=/)", re.IGNORECASE)
_SEGMENT = re.compile(r"(?<=/)[\w~%+=-]++(?:[.:][\w~%+=-]++)*+", re.ASCII)
_SHORTEST_KEY = 16

type Span = tuple[int, int]


def known_keys(text: str) -> Iterator[Span]:
    """Yields the positions of the keys in the URLs of well-known services."""
    return (key.span(2) for key in KEY_IN_PATH.finditer(text) if looks_random(key[2]))


def likely_keys(text: str) -> Iterator[Span]:
    """Yields the positions of what looks like a key in each URL that calls itself a webhook, as `/hooks/` does."""
    return (segment.span() for segment in _segments_of_hooks(text) if _may_be_key(segment[0]))


def keys_of_webhook(url: str) -> list[Span]:
    """Returns the positions of what looks like a key in the path of a URL that is known to be a webhook's."""
    parts = _URL.search(url)
    segments = _SEGMENT.finditer(url, *parts.span("path")) if parts else ()
    return [segment.span() for segment in segments if _may_be_key(segment[0])]


def host_and_path(url: str) -> str:
    return parts["host"] + parts["path"] if (parts := _URL.search(url)) else ""


def places_of_keys(text: str) -> Iterator[Span]:
    """Yields each position where a key may be, whatever is there so far."""
    yield from (key.span(2) for key in KEY_IN_PATH.finditer(text))
    yield from (segment.span() for segment in _segments_of_hooks(text))


def _segments_of_hooks(text: str) -> Iterator[re.Match[str]]:
    for url in _URL.finditer(text):
        start, end = url.span("path")
        if _HOOK_HOST.match(url["host"]):
            yield from _SEGMENT.finditer(text, start, end)
        elif hook := _HOOK_SEGMENT.search(text, start, end):
            yield from _SEGMENT.finditer(text, hook.end(), end)


def _may_be_key(segment: str) -> bool:
    """A UUID is kept, since in a webhook's path it is usually the id of a task or a context."""
    return len(segment) >= _SHORTEST_KEY and looks_random(UUID.sub("/", segment)) and not is_ordinary(segment)
