"""Decodes an HTTP request into an A2ARequest, whatever its binding and version."""

import re
from collections.abc import Container
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote

from a2atap.model.traffic import Request, header
from a2atap.protocol import operations as op
from a2atap.protocol.decode.casing import camel_cased
from a2atap.protocol.decode.problems import Malformed, problem_of
from a2atap.protocol.decode.upgrade import EVENT_KEYS, Upgrade
from a2atap.protocol.grpc.methods import Method, method_at
from a2atap.protocol.routes import REST_RESOURCE, Route, find_route
from a2atap.util import jsontext
from a2atap.util.urls import target_of
from a2atap.util.values import Json, Object, get_in, string_at, text_of

_METHOD_IN_BROKEN_JSON = re.compile(rb'"method"\s*:\s*"([\w/]+)"')
_TASK_METHODS = (op.GET_TASK, op.CANCEL_TASK, op.SUBSCRIBE)


@dataclass(frozen=True, slots=True)
class A2ARequest:
    """A request in the normal form."""

    method: str
    dialect: op.Dialect
    params: Json = None
    rpc_id: Json = None
    route: Route | None = None
    """The matching route. Only HTTP+JSON and card requests have one."""
    problem: str | None = None
    """Why the body could not be read."""
    webhook: str | None = None
    """The URL that a push notification is sent to."""
    document: Json = field(default=None, compare=False, repr=False)
    """The body's JSON, as it was on the wire."""

    @property
    def grpc(self) -> Method | None:
        return Method(self.method, self.dialect.version) if self.dialect.binding == "grpc" else None

    @property
    def base_path(self) -> str:
        """The path of the interface that a REST call is for, without any tenant or 0.3's /v1."""
        base = self.route.base if self.route else ""
        return base.removesuffix("/v1" if self.dialect.is_old_proto else f"/{self.tenant}")

    @property
    def task_id(self) -> str | None:
        """The task that the request names."""
        if self.method in op.SENDS:
            return string_at(self.params, "message", "taskId")
        if self.method == op.PUSH:
            ids = (string_at(self.params, key, "id" if key == "task" else "taskId") for key in EVENT_KEYS)
            return next(filter(None, ids), None)
        return string_at(self.params, "id" if self.method in _TASK_METHODS else "taskId")

    @property
    def text(self) -> str | None:
        return text_of(get_in(self.params, "message")) if self.method in op.SENDS and not self.problem else None

    @property
    def tenant(self) -> str | None:
        return string_at(self.params, "tenant")


def path_and_query(url: str) -> tuple[str, str]:
    path, _, query = target_of(url).partition("?")
    return path, query


def is_version_parameter(name: str) -> bool:
    return name.lower() == "a2a-version"


def requested_version(request: Request) -> str:
    """The A2A-Version from the header, or else from the query (§3.6.1). Empty if there is none."""
    if in_header := header(request.headers, "a2a-version").strip():
        return in_header
    query = parse_qsl(path_and_query(request.url)[1]) if "?" in request.url else ()
    return next((value.strip() for name, value in query if is_version_parameter(name)), "")


def _read_body(request: Request) -> tuple[Json, str | None]:
    """Returns a request's JSON and None, or None and why it can't be read. An empty body gives two Nones."""
    if request.truncated:
        return None, "the body is too large to keep, or could not be decoded"
    try:
        return (jsontext.parse(request.body) if request.body else None), None
    except ValueError as error:
        return None, problem_of(error)


def decode_request(request: Request, tenants: Container[str] = ()) -> A2ARequest:
    """Decodes a request, and never raises. `tenants` are the tenant names to recognise in a REST path."""
    return decode_document(request, *_read_body(request), tenants)


def decode_document(request: Request, document: Json, problem: str | None, tenants: Container[str] = ()) -> A2ARequest:
    """Like `decode_request`, for a body that has already been parsed."""
    path, query = path_and_query(request.url)
    if request.is_push:
        return _decode_push(request, document, problem)
    if method := method_at(path, request.headers):
        dialect = op.Dialect("grpc", method.version)
        params = Upgrade(dialect).params(method.name, document)
        return A2ARequest(method.name, dialect, params, problem=problem, document=document)
    route = None if string_at(document, "jsonrpc") else find_route(request.verb, path)
    if route is None:
        return _decode_rpc(request, document, problem)
    dialect = op.Dialect("rest", _rest_version(request, route, document))
    params = {**_query_params(query), **document} if isinstance(document, dict) else _query_params(query)
    params = {**Upgrade(dialect).params(route.method, params), **route.variables}
    if (tenant := unquote(route.base.rpartition("/")[2])) and tenant in tenants:
        params.setdefault("tenant", tenant)
    if document is not None and not isinstance(document, dict):
        problem = Malformed("not a JSON object")
    return A2ARequest(route.method, dialect, params, route=route, problem=problem, document=document)


def _decode_push(request: Request, document: Json, problem: str | None) -> A2ARequest:
    """Decodes a push notification. No header gives its version, but only 1.0 wraps the event in a key."""
    event = get_in(document, "result") if string_at(document, "jsonrpc") else document
    is_bare = isinstance(event, dict) and not any(key in camel_cased(event) for key in EVENT_KEYS)
    dialect = op.Dialect("jsonrpc", "0.3") if is_bare else op.Dialect("rest", "1.0")
    params = Upgrade(dialect).result(op.PUSH, event)
    return A2ARequest(op.PUSH, dialect, params, problem=problem, webhook=request.url, document=document)


def _decode_rpc(request: Request, document: Json, problem: str | None) -> A2ARequest:
    method = string_at(document, "method")
    if problem and (found := _METHOD_IN_BROKEN_JSON.search(request.body.replace(b"\0", b""))):  # UTF-16 too
        method = found[1].decode()
    if method is None:
        dialect = op.Dialect("jsonrpc", _declared_version(request) or "0.3")
        if isinstance(document, list):
            return A2ARequest(op.BATCH, dialect, document, document=document)
        path = path_and_query(request.url)[0]
        if b'"jsonrpc"' not in request.body and REST_RESOURCE.search(path):
            dialect = op.Dialect("rest", _declared_version(request) or ("0.3" if "/v1/" in path else "1.0"))
            problem = problem or "no such route"
        return A2ARequest(
            op.UNDECODABLE, dialect, document, get_in(document, "id"), problem=problem or "no method", document=document
        )
    likely_version = _declared_version(request) or ("0.3" if "/" in method else "1.0")
    name, version = op.RPC_METHODS.get(method, (method, likely_version))
    dialect = op.Dialect("jsonrpc", version)
    params = None if problem else Upgrade(dialect).params(name, document.get("params", {}))
    if request.verb != "POST":  # a peer doesn't serve it, so it must not pass for the real call
        name = f"{request.verb} {name}"
    return A2ARequest(name, dialect, params, get_in(document, "id"), problem=problem, document=document)


def _declared_version(request: Request) -> str | None:
    declared = requested_version(request)
    return ("0.3" if declared.startswith("0.") else "1.0") if declared else None


def _rest_version(request: Request, route: Route, document: Json) -> str:
    """Infers the version of a REST call, from its body before its A2A-Version header.

    A 1.0 base URL may itself end in /v1, so that alone does not prove 0.3.
    """
    if route.legacy:
        return "0.3"
    if route.method == op.GET_CARD:
        return _declared_version(request) or "0.3"
    if get_in(document, "message", "content") is not None:
        return "0.3"
    if not route.base.endswith("/v1") or get_in(document, "message", "parts") is not None:
        return "1.0"
    return "1.0" if route.method == op.GET_EXTENDED_CARD else _declared_version(request) or "0.3"


def _query_params(query: str) -> Object:
    params: Object = {}
    for name, value in parse_qsl(query, keep_blank_values=True) if query else ():
        if name == "includeArtifacts" and value.lower() in ("true", "false"):
            params[name] = value.lower() == "true"
        elif not is_version_parameter(name):
            params[name] = value
    return params
