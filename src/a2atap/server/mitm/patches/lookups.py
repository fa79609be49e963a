"""Faster look-ups of headers and options, which are a fifth of mitmproxy's work on a call. They are only for speed."""

from typing import Any, override

from mitmproxy import http
from mitmproxy.options import Options


class CachingOptions(Options):
    """Keeps each option's value until it changes. mitmproxy makes two deep copies of it for every read."""

    def __init__(self) -> None:
        super().__init__()
        self.changed.connect(self._forget)

    @override
    def __getattr__(self, name: str) -> Any:
        vars(self)[name] = value = super().__getattr__(name)  # type: ignore[no-untyped-call]
        return value

    def _forget(self, updated: set[str]) -> None:
        for name in updated:
            vars(self).pop(name, None)


def _get_all(headers: http.Headers, name: str | bytes) -> list[str]:
    wanted = (name.encode("utf-8", "surrogateescape") if isinstance(name, str) else name).lower()
    return [value.decode("utf-8", "surrogateescape") for key, value in headers.fields if key.lower() == wanted]


def _get(headers: http.Headers, name: str | bytes, default: object = None) -> object:
    values = _get_all(headers, name)
    return ", ".join(values) if values else default


def _contains(headers: http.Headers, name: str | bytes) -> bool:
    return bool(_get_all(headers, name))


HEADER_METHODS = {"get_all": _get_all, "get": _get, "__contains__": _contains}
"""mitmproxy's own methods go through five layers of a generic mapping, and raise a KeyError for an absent header."""


def install() -> None:
    for name, method in HEADER_METHODS.items():
        setattr(http.Headers, name, method)
