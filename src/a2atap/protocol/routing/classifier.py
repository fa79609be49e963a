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
from a2atap.protocol.mcp.recognize import has_mcp_headers
from a2atap.protocol.routes import is_card_path
from a2atap.protocol.routing.card_endpoints import CardEndpoints, Location, has_mcp_method, is_for_another_api
from a2atap.util.values import Json, get_in, list_at, string_at

_A2A_NAMESPACES = ("message/", "tasks/", "agent/")
_NAMED_ERRORS = {kind.name for kind in ERRORS}
_MAX_PATHS = 1000


class Classification(Enum):
    A2A = auto()
    OTHER = auto()
    ASK_THE_REPLY = auto()
    """The request alone doesn't show which it is. Pass the reply to `looks_like_a2a`."""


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
        for interface in interfaces(card)[:_MAX_PATHS]:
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

    def judge(self, request: Request, decoded: A2ARequest) -> Classification:
        """Classifies a request as A2A or not, and remembers the path of one that plainly is."""
        by_shape = self._classify_by_shape(request, decoded)
        return self._classify_by_location(request, decoded) if by_shape is Classification.OTHER else by_shape

    def _classify_by_location(self, request: Request, decoded: A2ARequest) -> Classification:
        """Classifies a request that doesn't look like A2A. At an endpoint that a card names, it is a malformed call."""
        if request.verb in ("HEAD", "OPTIONS") or decoded.method == op.GET_CARD:  # any plain GET decodes as GET_CARD
            return Classification.OTHER
        location = self.on_cards.locate(request.url, has_version=bool(requested_version(request)))
        if location is Location.ELSEWHERE or is_for_another_api(request, decoded):
            return Classification.OTHER
        if location is Location.ENDPOINT or get_in(decoded.document, "message", "role"):
            return Classification.A2A
        return Classification.ASK_THE_REPLY

    def _classify_by_shape(self, request: Request, decoded: A2ARequest) -> Classification:
        if decoded.grpc:
            return Classification.A2A
        has_version = bool(requested_version(request))
        if route := decoded.route:
            if not route.is_generic:
                self._learn_base(decoded, route.base)
                return Classification.A2A
            if route.is_unknown:
                return Classification.OTHER
            if route.method == op.GET_CARD:
                is_likely = route.base in self._card_paths or is_card_path(route.base)
                return Classification.ASK_THE_REPLY if is_likely else Classification.OTHER
            return Classification.A2A if has_version or route.base in self._rest_bases else Classification.ASK_THE_REPLY
        if request.verb != "POST":
            return Classification.OTHER
        path = path_and_query(request.url)[0].rstrip("/")
        known_path = path in self._rpc_paths
        if _may_be_mcp(request, decoded) and not ((has_version or known_path) and _names_a_task(decoded)):
            return Classification.OTHER
        if _is_a2a_method(decoded):
            if len(self._rpc_paths) < _MAX_PATHS:
                self._rpc_paths.add(path)
            return Classification.A2A
        if b'"jsonrpc"' in request.body:
            is_a2a = (has_version or known_path) and not has_mcp_method(decoded)
        else:
            is_no_object = not isinstance(decoded.params, dict) and bool(request.body or request.truncated)
            lacks_its_envelope = is_no_object or string_at(decoded.document, "message", "messageId") is not None
            is_a2a = known_path and ((has_version and lacks_its_envelope) or _is_a2a_in_a_string(decoded.document))
        return Classification.A2A if is_a2a else Classification.OTHER

    def _learn_base(self, decoded: A2ARequest, base: str) -> None:
        if decoded.method not in op.CARDS and len(self._rest_bases) < _MAX_PATHS:
            self._rest_bases.add(base)
            if decoded.tenant:
                self.tenants.add(decoded.tenant)


def _may_be_mcp(request: Request, decoded: A2ARequest) -> bool:
    """Whether a request could be MCP, which is JSON-RPC too and also has methods under tasks/.

    MCP's headers count only where the method is ambiguous, since an agent may pass its own on to an A2A peer.
    """
    if decoded.method == op.BATCH and any(get_in(call, "params", "message") for call in decoded.params):
        return not _is_a2a_method(decoded)
    if decoded.method in op.BY_NAME and not (string_at(decoded.document, "method") or "").startswith("tasks/"):
        return False
    return has_mcp_headers(request)


def _names_a_task(decoded: A2ARequest) -> bool:
    """Whether a request names a task as A2A does. MCP has taskId where A2A has id."""
    return decoded.method in op.BY_NAME and decoded.task_id is not None


def _is_a2a_in_a_string(document: Json) -> bool:
    """Whether the body is a send that was encoded as JSON twice."""
    return isinstance(document, str) and '"jsonrpc"' in document and '"parts"' in document


def _is_a2a_method(decoded: A2ARequest) -> bool:
    if decoded.method == op.BATCH:
        return any(string_at(call, "method") in op.RPC_METHODS for call in decoded.params)
    return decoded.method in op.RPC_METHODS or decoded.method.startswith(_A2A_NAMESPACES)


def looks_like_a2a(event: Event) -> bool:
    """Whether a reply shows that a request which was classified as ASK_THE_REPLY is A2A."""
    if event.kind == "error":
        error = event.body["error"]
        return event.error in _NAMED_ERRORS and bool(list_at(error, "details") or type(get_in(error, "code")) is int)
    tasks = list_at(event.body, "tasks") or [event.body]
    is_task = string_at(tasks[0], "id") and read_state(get_in(tasks[0], "status", "state")) in STATES
    is_card = get_in(event.body, "skills") is not None and interfaces(event.body)
    return bool(is_task or is_card)
