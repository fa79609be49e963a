"""The exception with which any part of a mock answers a request with an A2A error."""

from a2atap.protocol.errors import error_named


class Refusal(Exception):
    def __init__(self, name: str, message: str) -> None:
        """`name` is that of an A2A error, or a JSON-RPC code."""
        super().__init__(message)
        kind = error_named(name)
        assert kind
        self.kind = kind
