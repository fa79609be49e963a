"""Encodes requests in any binding and version."""

import re
import uuid
from dataclasses import dataclass
from urllib.parse import quote, urlencode

from a2atap.model.traffic import Headers, Request
from a2atap.protocol import operations as op
from a2atap.protocol.cards.fields import BINDINGS
from a2atap.protocol.encode.downgrade import Downgrade
from a2atap.protocol.grpc.methods import SERVICES, Method
from a2atap.util import jsontext
from a2atap.util.values import Json, Object

_JSON = (("Content-Type", "application/json"),)
_GRPC = (("content-type", "application/grpc"), ("te", "trailers"))


@dataclass(frozen=True)
class RequestTarget:
    """An interface to call."""

    url: str
    """The interface's URL. Its scheme is http or https, even for gRPC."""
    dialect: op.Dialect
    tenant: str | None = None

    def __str__(self) -> str:
        binding = next(name for name, ours in BINDINGS.items() if ours == self.dialect.binding)
        return f"{binding} {self.dialect.version}"


def user_message(parts: list[Json], **ids: str | None) -> Object:
    known = {key: value for key, value in ids.items() if value}
    return {"messageId": str(uuid.uuid4()), "role": "ROLE_USER", "parts": parts, **known}


def compose(target: RequestTarget, method: str, params: Object, headers: Headers = ()) -> Request:
    """Builds a request from `params` in the normal form. `headers` replace the defaults. A gRPC body stays JSON."""
    binding, version = target.dialect
    tenant = {"tenant": target.tenant} if target.tenant and version == "1.0" else {}
    written = tenant | Downgrade(target.dialect).params(method, params)
    if binding == "grpc":
        verb, url = "POST", f"{target.url}/{SERVICES[version]}/{Method(method, version).rpc}"
    elif binding == "rest":
        verb, url, written = _rest(target, method, params, written)
    else:
        name = op.BY_NAME[method].rpc_03 if version == "0.3" and method in op.BY_NAME else method
        verb, url = "POST", target.url
        written = {"jsonrpc": "2.0", "id": str(uuid.uuid4()), "method": name, "params": written}
    body = jsontext.dump(written).encode() if verb == "POST" else b""
    defaults: Headers = (("A2A-Version", version),)
    if binding == "grpc":
        defaults += _GRPC
    else:
        if body:
            defaults += _JSON
        defaults += (("Accept", "text/event-stream" if method in op.STREAMS else "application/json"),)
    return Request(verb, url, overridden(defaults, headers), body)


def overridden(own: Headers, given: Headers) -> Headers:
    """Returns the headers of both, with `given` replacing those of the same name in `own`."""
    names = {name.lower() for name, _ in given}
    return (*(pair for pair in own if pair[0].lower() not in names), *given)


def _rest(target: RequestTarget, method: str, params: Object, written: Object) -> tuple[str, str, Object]:
    """Returns the HTTP method, URL and body of a REST call. `written` is `params` in the target's dialect."""
    operation = op.BY_NAME.get(method) or op.Operation(method, "POST", f"/message:{method}")
    verb, route, prefix = operation.verbs.split()[0], operation.route, target.tenant
    if target.dialect.is_old_proto:  # use the verbs and routes of the 0.3 proto
        verb, prefix = operation.verbs.split()[-1], "v1"
        route = "/card" if method == op.GET_EXTENDED_CARD else route
        written = written["config"] if method == op.CREATE_PUSH_CONFIG else written
    path = re.sub(r"\{(\w+)\}", lambda name: quote(params[name[1]], safe="", errors="replace"), route)
    rest = {key: value for key, value in params.items() if f"{{{key}}}" not in route} if verb != "POST" else {}
    base, _, base_query = target.url.partition("?")
    params_query = urlencode(
        {key: str(value).lower() if isinstance(value, bool) else value for key, value in rest.items()}
    )
    query = "&".join(filter(None, (base_query, params_query)))
    if prefix:
        path = f"/{quote(prefix, safe='', errors='replace')}{path}"
    url = base.rstrip("/") + path
    return verb, f"{url}?{query}" if query else url, written
