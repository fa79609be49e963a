"""Recognises a malformed call by where it goes: to an endpoint that a card names.

The same origin may serve a model API, a login form or an MCP server. Those must never be taken for A2A.
"""

import re
from enum import Enum, auto
from urllib.parse import parse_qsl

from a2atap.model.traffic import Request, header
from a2atap.protocol import operations as op
from a2atap.protocol.cards.fields import Interface
from a2atap.protocol.decode.requests import A2ARequest, path_and_query
from a2atap.protocol.mcp.recognize import has_mcp_headers, is_mcp_method
from a2atap.protocol.routes import REST_RESOURCE
from a2atap.util.values import get_in, string_at

_SHARED_BASE = re.compile(r"(/api)?(/v[0-9]\w*)?")
_FORM = re.compile(rb"[\w.%+\[\]-]+=\S*")
_MAX_ENDPOINTS = 1000


class Location(Enum):
    """Where a request goes, relative to the interfaces that the peer's cards list."""

    ENDPOINT = auto()
    """To a JSON-RPC interface, or to one of A2A's resources under an HTTP+JSON interface."""
    UNDER_BASE = auto()
    """To another path under an HTTP+JSON interface. The peer may serve something else there."""
    ELSEWHERE = auto()


class CardEndpoints:
    def __init__(self) -> None:
        self._rpc_queries: dict[str, set[frozenset[tuple[str, str]]]] = {}
        """The queries of the JSON-RPC interfaces, by path. Only its query may tell an endpoint from another page."""
        self._rest_bases: dict[str, str | None] = {}
        """Each base path, and its tenant."""

    def learn(self, interface: Interface) -> None:
        path, query = path_and_query(interface.url)
        if interface.is_grpc or len(self._rpc_queries) + len(self._rest_bases) >= _MAX_ENDPOINTS:
            return
        if interface.binding.upper() == "HTTP+JSON":
            self._rest_bases[path.rstrip("/")] = interface.tenant
        elif interface.binding.upper() == "JSONRPC":
            self._rpc_queries.setdefault(path.rstrip("/"), set()).add(frozenset(parse_qsl(query)))

    def locate(self, target: str, *, has_version: bool) -> Location:
        """Locates a URL, or a path and query. `has_version` says whether the request has an A2A-Version."""
        path, query = path_and_query(target)
        path = path.rstrip("/")
        if any(wanted.issubset(parse_qsl(query)) for wanted in self._rpc_queries.get(path, ())):
            return Location.ENDPOINT
        found = Location.ELSEWHERE
        for base, tenant in self._rest_bases.items():
            if f"{path}/".startswith(f"{base}/"):
                rest = path.removeprefix(base).removeprefix(f"/{tenant or 'v1'}")
                is_dedicated = not _SHARED_BASE.fullmatch(base)
                if REST_RESOURCE.match(rest) or (is_dedicated and has_version):
                    return Location.ENDPOINT
                if is_dedicated or has_version:  # a client may send its version header to every API
                    found = Location.UNDER_BASE
        return found


def has_mcp_method(decoded: A2ARequest) -> bool:
    if decoded.method == op.BATCH:
        return any(is_mcp_method(string_at(call, "method") or "") for call in decoded.params)
    return is_mcp_method(decoded.method)


def is_for_another_api(request: Request, decoded: A2ARequest) -> bool:
    """Whether a request that is no valid A2A call is plainly something else. An unreadable body proves nothing."""
    document = decoded.document
    if document is None and (request.body or request.truncated):
        return has_mcp_method(decoded) or _is_form(request)
    if has_mcp_headers(request) or has_mcp_method(decoded):
        return True
    return get_in(document, "model") is not None and get_in(document, "method") is None


def _is_form(request: Request) -> bool:
    """Whether the body is an HTML form's. The content type is not enough: `curl -d` gives it to every body."""
    content_type = header(request.headers, "content-type").lower()
    if content_type.startswith("application/x-www-form-urlencoded"):
        return _FORM.fullmatch(request.body) is not None
    return content_type.startswith("multipart/form-data") and request.body.lstrip().startswith(b"--")
