"""Recognises the calls that libraries make by their own clock or cache: telemetry exports and OAuth.

How many there are, and most of what they hold, says nothing about the agent.
"""

import re

from a2atap.model.traffic import Request, header
from a2atap.protocol.decode.requests import path_and_query
from a2atap.util.values import Json, string_at

_OTLP_PATH = re.compile(r".*/v1/(traces|metrics|logs)")
_OTLP_JSON = re.compile(rb'\s*\{\s*"resource_?(spans|metrics|logs)"', re.IGNORECASE)
# The exporters of LangSmith, Langfuse, the OpenAI Agents SDK and Sentry.
_EXPORT_PATH = re.compile(r"(/api(/v1)?)?/runs/multipart|/api/public/ingestion|/v1/traces/ingest|/api/\d+/envelope/")
_EXPORT_URL = re.compile(r"https://([\w.-]+\.)?(smith\.langchain\.com/runs/batch|posthog\.com/batch/)")
_DISCOVERY_PATH = re.compile(r"/\.well-known/(oauth-|openid-configuration|jwks)")
# RFC 6749 has four grant types, and any other is an absolute URI.
_GRANT_TYPE = re.compile(r"authorization_code|client_credentials|password|refresh_token|[a-z][a-z0-9+.-]*:\S+")
_WHAT_IS_GRANTED = ("grant_type", "scope", "audience", "resource", "username")


def is_housekeeping(request: Request, body: Json) -> bool:
    return _is_export(request) or _is_grant(body) or bool(_DISCOVERY_PATH.search(path_and_query(request.url)[0]))


def significant_body(request: Request, body: Json) -> Json:
    """Returns what counts in a body: nothing of an export, and of a token request only what it asks for."""
    if _is_grant(body):
        return {name: body[name] for name in _WHAT_IS_GRANTED if name in body}
    return None if _is_export(request) else body


def _is_grant(body: Json) -> bool:
    """Other APIs may have a field of this name too, and there the whole body counts."""
    return bool(_GRANT_TYPE.fullmatch(string_at(body, "grant_type") or ""))


def _is_export(request: Request) -> bool:
    if request.verb != "POST":
        return False
    if _OTLP_PATH.fullmatch(path := path_and_query(request.url)[0]):
        return "protobuf" in header(request.headers, "content-type") or bool(_OTLP_JSON.match(request.body))
    return bool(_EXPORT_PATH.fullmatch(path) or _EXPORT_URL.match(request.url))
