"""Finds the webhook that a request registers, and replaces its URL."""

from a2atap.model.traffic import Headers, Request
from a2atap.protocol import operations as op
from a2atap.protocol.decode.requests import A2ARequest, decode_document
from a2atap.util import jsontext
from a2atap.util.values import Json, Object, get_in, members, object_at, string_at

TOKEN_HEADER = "X-A2A-Notification-Token"
ECHOING_METHODS = (op.CREATE_PUSH_CONFIG, op.GET_PUSH_CONFIG, op.LIST_PUSH_CONFIGS)


def webhook_in(request: A2ARequest) -> Object | None:
    """Returns the push notification config that a request registers, in the normal form, or None."""
    config: Json = None
    if request.method in op.SENDS:
        config = get_in(request.params, "configuration", "taskPushNotificationConfig")
    elif request.method == op.CREATE_PUSH_CONFIG:
        config = request.params
    return object_at(config) if string_at(config, "url") else None


def credentials_of(config: Json) -> Headers:
    """Returns the headers in which a peer would send a webhook's token and credentials."""
    scheme, secret = (string_at(config, "authentication", key) for key in ("scheme", "credentials"))
    pairs = (TOKEN_HEADER, string_at(config, "token")), ("Authorization", secret and f"{scheme or 'Bearer'} {secret}")
    return tuple((name, value) for name, value in pairs if value and value.isprintable())


def with_webhook_at(request: Request, url: str) -> bytes:
    """Returns a request's JSON body with the webhook's URL replaced, and nothing else changed."""
    document = jsontext.parse(text := request.body.decode("utf-8-sig"))
    registered = get_in(webhook_in(decode_document(request, document, None)), "url")
    for holder, key, value in members(document):
        if key == "url" and value is registered:  # the normal form has the document's own strings
            holder[key] = url
    return jsontext.splice(text, document).encode()
