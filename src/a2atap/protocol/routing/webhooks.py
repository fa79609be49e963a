"""The webhook that a request registers, and the bodies in which its URL stands."""

from a2atap.model.traffic import Headers, Request
from a2atap.protocol import operations as op
from a2atap.protocol.decode.requests import A2ARequest, decode_document
from a2atap.util import jsontext
from a2atap.util.values import Json, Object, get_in, members, object_at, string_at

TOKEN_HEADER = "X-A2A-Notification-Token"
ECHOING_METHODS = (op.CREATE_PUSH_CONFIG, op.GET_PUSH_CONFIG, op.LIST_PUSH_CONFIGS)


def webhook_in(a2a_request: A2ARequest) -> Object | None:
    """Its config, in the normal form."""
    config: Json = None
    if a2a_request.method in op.SENDS:
        config = get_in(a2a_request.params, "configuration", "taskPushNotificationConfig")
    elif a2a_request.method == op.CREATE_PUSH_CONFIG:
        config = a2a_request.params
    return object_at(config) if string_at(config, "url") else None


def credentials_of(config: Json) -> Headers:
    """The headers in which a peer would send them."""
    scheme, secret = (string_at(config, "authentication", key) for key in ("scheme", "credentials"))
    pairs = (TOKEN_HEADER, string_at(config, "token")), ("Authorization", secret and f"{scheme or 'Bearer'} {secret}")
    return tuple((name, value) for name, value in pairs if value and value.isprintable())


def with_webhook_at(request: Request, url: str) -> bytes:
    """The JSON body of a request, with only that one string changed."""
    document = jsontext.parse(text := request.body.decode("utf-8-sig"))
    registered = get_in(webhook_in(decode_document(request, document, None)), "url")
    for holder, key, value in members(document):
        if key == "url" and value is registered:  # the normal form has the document's own strings
            holder[key] = url
    return jsontext.splice(text, document).encode()
