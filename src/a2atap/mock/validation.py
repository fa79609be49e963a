"""Refuses a request that is malformed, or that asks for something which the mock's card does not declare."""

from a2atap.http.headers import bare_media_type
from a2atap.mock.cards import MockCard
from a2atap.mock.refusal import Refusal
from a2atap.model.states import UNSPECIFIED, proto_name, read_state
from a2atap.model.traffic import Headers, Request, header
from a2atap.protocol import operations as op
from a2atap.protocol.cards.fields import known_version
from a2atap.protocol.decode.requests import A2ARequest, requested_version
from a2atap.protocol.routing.webhooks import webhook_in
from a2atap.protocol.schema.objects import V1_0
from a2atap.protocol.schema.validation import FROM_PROTOBUF, Fault, shown
from a2atap.util.values import Json, Object, get_in

_INVALID = (Fault.MISSING, Fault.EMPTY, Fault.TYPE, Fault.ENUM, Fault.ONE_OF, Fault.TIME)
_JSON_TYPES = ("application/json", "application/a2a+json")
_TYPES_BY_DEFAULT = ("", "application/x-www-form-urlencoded")
"""What curl and its like send if they are given no content type."""
_CAPABILITY_AND_ERROR = {
    **dict.fromkeys(op.STREAMS, ("streaming", "UnsupportedOperation")),
    **dict.fromkeys(op.PUSH_CONFIGS, ("pushNotifications", "PushNotificationNotSupported")),
    op.GET_EXTENDED_CARD: ("extendedAgentCard", "UnsupportedOperation"),
}


def checked_params(request: Request, call: A2ARequest, card: MockCard) -> Object:
    """Returns a call's params, with only the fields that A2A has. Raises Refusal."""
    _check_content_type(request)
    _check_envelope(call)
    _check_version(request, call, card)
    _check_capabilities(call, card)
    if call.method in op.SENDS:
        _check_extensions(request.headers, card)
    params = _valid_params(call)
    tenants = card.tenants_for(call.dialect)
    if call.dialect.version == "1.0" and any(tenants) and call.tenant not in tenants:
        raise Refusal("InvalidParams", f"The tenant must be {' or '.join(map(shown, tenants))}, as the card says.")
    return params


def has_valid_id(call: A2ARequest) -> bool:
    return not isinstance(call.rpc_id, dict | list | bool)


def requested_extensions(headers: Headers) -> list[str]:
    listed = f"{header(headers, 'a2a-extensions')},{header(headers, 'x-a2a-extensions')}"
    return list(dict.fromkeys(filter(None, map(str.strip, listed.split(",")))))


def _check_content_type(request: Request) -> None:
    """Any web page may post to a mock with a type other than JSON, and must not be able to run its command."""
    media_type = bare_media_type(header(request.headers, "content-type"))
    is_by_hand = media_type in _TYPES_BY_DEFAULT and not header(request.headers, "origin")
    if request.verb == "POST" and (request.body or media_type) and not (media_type in _JSON_TYPES or is_by_hand):
        raise Refusal("ContentTypeNotSupported", f"The content type is {shown(media_type)}. Send application/json.")


def _check_envelope(call: A2ARequest) -> None:
    if call.method == op.BATCH:
        raise Refusal("InvalidRequest", "A2A has no batches. Send each call in a request of its own.")
    if call.dialect.binding == "rest" and call.method not in op.BY_NAME:
        raise Refusal("MethodNotFound", "HTTP+JSON has no such route.")
    if call.problem:
        is_json = call.document is not None
        raise Refusal("InvalidRequest" if is_json else "ParseError", f"The request can't be read: {call.problem}.")
    if call.dialect.binding == "jsonrpc" and not (get_in(call.document, "jsonrpc") == "2.0" and has_valid_id(call)):
        raise Refusal("InvalidRequest", 'A request needs "jsonrpc": "2.0", and an id that is a string or a number.')
    if call.method not in op.BY_NAME or call.dialect.version == "0.1":
        raise Refusal("MethodNotFound", f"There is no method {shown(get_in(call.document, 'method'))}.")


def _check_version(request: Request, call: A2ARequest, card: MockCard) -> None:
    requested, spoken = requested_version(request), call.dialect.version
    meant = known_version(requested or "0.3")
    if meant is None or spoken not in card.versions:
        asked = shown(requested if meant is None else spoken)
        raise Refusal("VersionNotSupported", f"This agent speaks A2A {' and '.join(card.versions)}, and not {asked}.")
    if meant != spoken and "1.0" in card.versions:  # an agent that knows only 0.3 does not read the header
        raise Refusal("VersionNotSupported", f"The request is in A2A {spoken}, so it needs A2A-Version: {spoken}.")


def _check_capabilities(call: A2ARequest, card: MockCard) -> None:
    for method in (call.method, op.CREATE_PUSH_CONFIG) if webhook_in(call) else (call.method,):
        if (needed := _CAPABILITY_AND_ERROR.get(method)) and not card.declares(needed[0]):
            raise Refusal(needed[1], f"The card does not declare {needed[0]}.")


def _check_extensions(headers: Headers, card: MockCard) -> None:
    active = requested_extensions(headers)
    for uri, is_required in card.extensions.items():
        if is_required and uri not in active:
            raise Refusal("ExtensionSupportRequired", f"The card requires the extension {uri}.")


def _valid_params(call: A2ARequest) -> Object:
    kind, params = V1_0.params[call.method], {} if call.params is None else call.params
    if isinstance(params, dict):
        params = _with_defaults(call, params)
    if flaw := next((each for each in FROM_PROTOBUF.flaws(kind, params, "params") if each.fault in _INVALID), None):
        raise Refusal("InvalidParams", f"{flaw}.")
    if (params.get("historyLength") or get_in(params, "configuration", "historyLength") or 0) < 0:
        raise Refusal("InvalidParams", "historyLength must not be negative.")
    known: Object = _known_fields(kind, params)
    return known


def _with_defaults(call: A2ARequest, params: Object) -> Object:
    if call.method == op.LIST_TASKS:
        filters = {key: value for key, value in params.items() if value not in ("", UNSPECIFIED)}
        state = read_state(filters.get("status")) if call.dialect.version == "0.3" else None
        return filters | ({"status": proto_name(state)} if state else {})
    if call.method == op.GET_PUSH_CONFIG and call.dialect.version == "0.3":
        return params | {"id": params.get("id") or params.get("taskId")}
    return params


def _known_fields(kind: str, value: Json) -> Json:
    """Drops nulls and unknown fields, which a mock would otherwise repeat in a task's history."""
    if kind.startswith("["):
        return [_known_fields(kind[1:-1], each) for each in value]
    if (members := V1_0.objects.get(kind)) is None:
        return value
    known = {
        key: _known_fields(members[key].type, each)
        for key, each in value.items()
        if key in members and each is not None
    }
    is_null_data = kind == "Part" and known.keys().isdisjoint(V1_0.one_ofs[kind])
    return known | {"data": None} if is_null_data else known
