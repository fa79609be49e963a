"""Maps the path of a gRPC request to an A2A operation."""

import re
from typing import NamedTuple

from a2atap.model.traffic import Headers, header
from a2atap.protocol import operations as op

SERVICES = {"1.0": "lf.a2a.v1.A2AService", "0.3": "a2a.v1.A2AService"}

_VERSIONS = {service: version for version, service in SERVICES.items()}
_NAMES_IN_0_3 = {
    op.SUBSCRIBE: "TaskSubscription",
    op.LIST_PUSH_CONFIGS: "ListTaskPushNotificationConfig",
    op.GET_EXTENDED_CARD: "GetAgentCard",
}
_FROM_0_3 = {old: new for new, old in _NAMES_IN_0_3.items()}
_CONTENT_TYPE = re.compile(r"application/grpc(\+proto)?\s*(;|$)", re.IGNORECASE)


class Method(NamedTuple):
    name: str
    """The operation's 1.0 name."""
    version: str

    @property
    def rpc(self) -> str:
        """The method's name in the gRPC service of its version."""
        return _NAMES_IN_0_3.get(self.name, self.name) if self.version == "0.3" else self.name


def says_grpc(headers: Headers) -> bool:
    return _CONTENT_TYPE.match(header(headers, "content-type")) is not None


def names_the_service(path: str) -> bool:
    """Whether a path is under an A2A gRPC service, whatever the protocol. It may be gRPC-Web, for example."""
    return path.rpartition("/")[0].rpartition("/")[2] in _VERSIONS


def method_at(path: str, headers: Headers) -> Method | None:
    """Returns the method that a request calls, or None unless it is a gRPC request to an A2A service."""
    service, _, rpc = path.rpartition("/")
    version = _VERSIONS.get(service.rpartition("/")[2])
    if version is None or not says_grpc(headers):
        return None
    # Only an HTTP request can be for a public card, or be a push.
    name = _FROM_0_3.get(rpc, rpc) if version == "0.3" else rpc
    return Method(f"{service[1:]}/{rpc}" if name in (op.GET_CARD, op.PUSH, op.BATCH) else name, version)
