"""Converts protobuf to JSON and back, with the official SDK's descriptors. It may be 1.x, 0.3 or missing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module
from typing import Any

from a2atap.protocol.grpc.methods import Method
from a2atap.util.values import Json, Object

SDK_EXTRA_CURE = "Install a2atap with its `sdk` extra, in an environment of its own, as `uv tool` and `pipx` make."
UNKNOWN_FIELDS = "@unknownFieldBytes"
"""The key that counts a message's bytes in unknown fields. They can't be redacted, so they are not kept."""

_MODULES = (
    ("1.0", "a2a.types.a2a_pb2"),  # in a2a-sdk 1.x
    ("0.3", "a2a.compat.v0_3.a2a_v0_3_pb2"),  # in a2a-sdk 1.x
    ("0.3", "a2a.grpc.a2a_pb2"),  # in a2a-sdk 0.3
)
_TYPES_WITH_URLS = ("TaskPushNotificationConfig", "PushNotificationConfig", "AgentCard", "AgentInterface")


@cache
def _services() -> dict[str, Any]:
    """Returns the service of each A2A version that the installed SDK knows."""
    services = {}
    for version, module in _MODULES:
        with suppress(ImportError):
            import_module("google.rpc.error_details_pb2")  # registers the types that a status's details have
            services[version] = import_module(module).DESCRIPTOR.services_by_name["A2AService"]
    return services


def are_installed(version: str) -> bool:
    return version in _services()


def cure() -> str:
    """Says what is lacking, when `are_installed` is false."""
    if _services():
        return f"The installed a2a-sdk 0.3 knows only gRPC 0.3, and gRPC 1.0 needs a2a-sdk 1.x. {SDK_EXTRA_CURE}"
    return f"gRPC needs a2a-sdk, which is not installed. {SDK_EXTRA_CURE}"


@contextmanager
def _as_value_errors() -> Iterator[None]:
    if not _services():
        raise ValueError("a2a-sdk is not installed")
    from google.protobuf import json_format, message

    try:
        yield
    except (message.Error, json_format.Error, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError(type(error).__name__) from None


class Codec:
    """Converts the requests or the replies of one method. Each conversion raises ValueError if it fails."""

    def __init__(self, method: Method, *, is_request: bool) -> None:
        self._method, self._is_request = method, is_request

    def to_json(self, data: bytes) -> Object:
        with _as_value_errors():
            from google.protobuf.json_format import MessageToDict

            message = self._type().FromString(data)
            size = message.ByteSize()
            message.DiscardUnknownFields()
            document: Object = MessageToDict(message)
            if unknown_bytes := size - message.ByteSize():
                document[UNKNOWN_FIELDS] = unknown_bytes
            return document

    def from_json(self, document: Json) -> bytes:
        with _as_value_errors():
            from google.protobuf.json_format import ParseDict

            return bytes(ParseDict(document, self._type()(), ignore_unknown_fields=True).SerializeToString())

    def with_urls(self, data: bytes, change: Callable[[str], str]) -> bytes:
        """Changes the URLs of webhooks and interfaces. All else is kept, unknown fields too."""
        with _as_value_errors():
            _change_urls(message := self._type().FromString(data), change)
            return bytes(message.SerializeToString())

    def _type(self) -> Any:
        from google.protobuf.message_factory import GetMessageClass

        rpc = _services()[self._method.version].methods_by_name[self._method.rpc]
        return GetMessageClass(rpc.input_type if self._is_request else rpc.output_type)


def _change_urls(message: Any, change: Callable[[str], str]) -> None:
    for field, value in message.ListFields():
        if field.name == "url" and message.DESCRIPTOR.name in _TYPES_WITH_URLS:
            message.url = change(value)
        elif field.message_type and field.message_type.file is message.DESCRIPTOR.file:
            for member in [value] if hasattr(value, "ListFields") else value:
                if hasattr(member, "ListFields"):
                    _change_urls(member, change)


def details_in(status: bytes) -> list[Object]:
    """Returns the details of a serialised google.rpc.Status. For an unknown type, only its name is kept."""
    details = []
    with suppress(ValueError), _as_value_errors():
        from google.protobuf.json_format import MessageToDict
        from google.rpc.status_pb2 import Status

        for detail in Status.FromString(status).details:
            details.append({"@type": detail.type_url})
            with suppress(ValueError), _as_value_errors():
                details[-1] = MessageToDict(detail)
    return details


def status_with(code: int, message: str, details: list[Json]) -> bytes:
    from google.protobuf.any_pb2 import Any as Packed
    from google.protobuf.json_format import ParseDict
    from google.rpc.status_pb2 import Status

    status = Status(code=code, message=message)
    for detail in details:
        with suppress(ValueError), _as_value_errors():
            status.details.append(ParseDict(detail, Packed(), ignore_unknown_fields=True))
    return bytes(status.SerializeToString())
