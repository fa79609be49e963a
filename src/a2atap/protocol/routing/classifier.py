"""Tells A2A traffic from whatever else a peer's origin serves."""

from collections import deque
from enum import Enum, auto

from a2atap.model.states import STATES, read_state
from a2atap.model.traffic import Request
from a2atap.protocol import operations as op
from a2atap.protocol.cards.fields import Interface, interfaces
from a2atap.protocol.decode.replies import Event
from a2atap.protocol.decode.requests import A2ARequest, path_and_query, requested_version
from a2atap.protocol.errors import ERRORS
from a2atap.protocol.routes import names_a_card
from a2atap.protocol.routing.card_endpoints import (
    CardEndpoints,
    Location,
    has_mcp_headers,
    has_mcp_method,
    is_for_another_api,
)
from a2atap.util.values import Json, get_in, list_at, string_at

_A2A_NAMESPACES = ("message/", "tasks/", "agent/")
_NAMED_ERRORS = {kind.name for kind in ERRORS}
_MOST_PATHS = 1000


class Classification(Enum):
    A2A = auto()
    OTHER = auto()
    ASK_THE_REPLY = auto()


class Endpoints:
    """The paths at which one peer is known to speak A2A, from its URL, its cards and earlier calls."""

    def __init__(self, url: str | None = None) -> None:
        self._rpc_paths = {path_and_query(url)[0].rstrip("/")} if url else set()
        self._rest_bases: set[str] = set()
        self._card_paths: deque[str] = deque(maxlen=16)
        self.tenants: set[str] = set()
        self.on_cards = CardEndpoints()

    def learn_card_moved(self, url: str) -> None:
        self._card_paths.append(path_and_query(url)[0])

    def learn_card(self, card: Json) -> None:
        for interface in interfaces(card)[:_MOST_PATHS]:
            self.learn_interface(interface)

    def learn_interface(self, interface: Interface) -> None:
        self.on_cards.learn(interface)
        path = path_and_query(interface.url)[0].rstrip("/")
        if interface.binding.upper() == "HTTP+JSON":
            self._rest_bases |= {path, f"{path}/v1", f"{path}/{interface.tenant or 'v1'}"}
        elif not interface.is_grpc:
            self._rpc_paths.add(path)
        if interface.tenant:
            self.tenants.add(interface.tenant)

    def takes_messages_at(self, path: str) -> bool:
        return path.partition("?")[0].rstrip("/") in self._rpc_paths

    def judge(self, request: Request, a2a_request: A2ARequest) -> Classification:
        verdict = self._judge_by_form(request, a2a_request)
        return self._judge_by_location(request, a2a_request) if verdict is Classification.OTHER else verdict

    def _judge_by_location(self, request: Request, a2a_request: A2ARequest) -> Classification:
        """For what doesn't look like A2A. At an endpoint that a card names, that is a malformed call."""
        if request.verb in ("HEAD", "OPTIONS") or a2a_request.method == op.GET_CARD:  # as any plain GET is read
            return Classification.OTHER
        location = self.on_cards.locate(request.url, has_version=bool(requested_version(request)))
        if location is Location.ELSEWHERE or is_for_another_api(request, a2a_request):
            return Classification.OTHER
        if location is Location.ENDPOINT or get_in(a2a_request.document, "message", "role"):
            return Classification.A2A
        return Classification.ASK_THE_REPLY

    def _judge_by_form(self, request: Request, a2a_request: A2ARequest) -> Classification:
        if a2a_request.grpc:
            return Classification.A2A
        declared = bool(requested_version(request))
        if route := a2a_request.route:
            if not route.commonplace:
                self._learn_base(a2a_request, route.base)
                return Classification.A2A
            if route.is_unknown:
                return Classification.OTHER
            if route.method == op.GET_CARD:
                is_likely = route.base in self._card_paths or names_a_card(route.base)
                return Classification.ASK_THE_REPLY if is_likely else Classification.OTHER
            return Classification.A2A if declared or route.base in self._rest_bases else Classification.ASK_THE_REPLY
        if request.verb != "POST":
            return Classification.OTHER
        path = path_and_query(request.url)[0].rstrip("/")
        known_path = path in self._rpc_paths
        if _may_be_mcp(request, a2a_request) and not ((declared or known_path) and _names_a_task(a2a_request)):
            return Classification.OTHER
        if _is_a2a_method(a2a_request):
            if len(self._rpc_paths) < _MOST_PATHS:
                self._rpc_paths.add(path)
            return Classification.A2A
        if b'"jsonrpc"' in request.body:
            is_a2a = (declared or known_path) and not has_mcp_method(a2a_request)
        else:
            is_a2a = declared and known_path and a2a_request.params is None and bool(request.body or request.truncated)
        return Classification.A2A if is_a2a else Classification.OTHER

    def _learn_base(self, a2a_request: A2ARequest, base: str) -> None:
        if a2a_request.method not in op.CARDS and len(self._rest_bases) < _MOST_PATHS:
            self._rest_bases.add(base)
            if a2a_request.tenant:
                self.tenants.add(a2a_request.tenant)


def _may_be_mcp(request: Request, a2a_request: A2ARequest) -> bool:
    """MCP is JSON-RPC too, and shares the names tasks/…. Its headers prove no more: an agent may pass its own on."""
    if a2a_request.method == op.BATCH and any(get_in(call, "params", "message") for call in a2a_request.params):
        return not _is_a2a_method(a2a_request)
    if a2a_request.method in op.BY_NAME and not (string_at(a2a_request.document, "method") or "").startswith("tasks/"):
        return False
    return has_mcp_headers(request)


def _names_a_task(a2a_request: A2ARequest) -> bool:
    """In A2A's way: MCP has taskId where A2A has id."""
    return a2a_request.method in op.BY_NAME and a2a_request.task_id is not None


def _is_a2a_method(a2a_request: A2ARequest) -> bool:
    if a2a_request.method == op.BATCH:
        return any(string_at(call, "method") in op.RPC_METHODS for call in a2a_request.params)
    return a2a_request.method in op.RPC_METHODS or a2a_request.method.startswith(_A2A_NAMESPACES)


def looks_like_a2a(event: Event) -> bool:
    """Settles ASK_THE_REPLY."""
    if event.kind == "error":
        error = event.body["error"]
        return event.error in _NAMED_ERRORS and bool(list_at(error, "details") or type(get_in(error, "code")) is int)
    tasks = list_at(event.body, "tasks") or [event.body]
    is_task = string_at(tasks[0], "id") and read_state(get_in(tasks[0], "status", "state")) in STATES
    is_card = get_in(event.body, "skills") is not None and interfaces(event.body)
    return bool(is_task or is_card)
