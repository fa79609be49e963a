"""Posts spans to an OTLP/HTTP endpoint. Its URL, headers and replies may hold credentials, so errors quote none."""

import os
import re
import ssl
import time
from contextlib import closing
from email.utils import mktime_tz, parsedate_tz
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote_to_bytes, urlsplit

import httpx

from a2atap.util import jsontext
from a2atap.util.errors import BadInput
from a2atap.util.tls import checked_ca_file, tls_context
from a2atap.util.urls import Origin, basic_credentials_in
from a2atap.util.values import get_in

_TIMEOUT = httpx.Timeout(10).as_dict()
_LONGEST_REPLY = 2**16
_LONGEST_RETRY_AFTER = 300
_JSON, _PROTOBUF = "application/json", "application/x-protobuf"
_CONTENT_TYPES = {"http/json": _JSON, "http/protobuf": _PROTOBUF}
_RETRYABLE_STATUSES = (429, 502, 503, 504)
_HINTS = {
    **dict.fromkeys((301, 302, 303, 307, 308), ", a redirect, which is not followed"),
    **dict.fromkeys((401, 403), ", so check the credentials"),
    404: ", so check the path, which usually ends in /v1/traces",
}
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


class PostResult(NamedTuple):
    """The result of posting one batch of spans."""

    accepted: int
    problem: str | None = None
    is_retryable: bool = False
    retry_after: float | None = None
    """The seconds that the collector asked us to wait."""


class OtlpEndpoint:
    def __init__(self, url: str) -> None:
        self.origin, self._url = _address(url)
        self._headers = httpx.Headers(_basic_auth(url) | _headers_in_environment())
        variable, protocol = _protocol()
        self._headers["content-type"] = _CONTENT_TYPES[protocol]
        [other] = _CONTENT_TYPES.keys() - {protocol}
        self._hints = _HINTS | {415: f", so it does not take {protocol}. Set {variable}={other}"}
        # A bare transport uses no proxy variable, follows no redirect and logs no URL. So credentials go only here,
        # and never back through the tap, at which those variables may point.
        self._transport = httpx.HTTPTransport(verify=_collector_tls())

    def post(self, document: str, spans: int) -> PostResult:
        """Post `document`, an ExportTraceServiceRequest in OTLP's JSON that holds `spans` spans."""
        request = httpx.Request(
            "POST", self._url, headers=self._headers, content=self._encoded(document), extensions={"timeout": _TIMEOUT}
        )
        try:
            with closing(self._transport.handle_request(request)) as response:
                if not response.is_success:
                    status = response.status_code
                    problem = f"it answered {status}{self._hints.get(status, '')}"
                    return PostResult(0, problem, status in _RETRYABLE_STATUSES, _retry_after(response))
                rejected = min(_rejected(response), spans)
        except httpx.TimeoutException:
            return PostResult(0, "it is too slow", is_retryable=True)
        except httpx.ConnectError as error:  # safe to quote, since nothing was sent yet
            return PostResult(0, f"cannot connect ({error})", is_retryable=True)
        except httpx.TransportError:
            return PostResult(0, "it gave no HTTP reply", is_retryable=True)
        return PostResult(spans - rejected, "it rejected some" if rejected else None)

    def close(self) -> None:
        self._transport.close()

    def _encoded(self, document: str) -> bytes:
        if self._headers["content-type"] == _JSON:
            return document.encode()
        from a2atap.export.otlp.protobuf import encode_request

        return encode_request(document)


def _address(url: str) -> tuple[Origin, httpx.URL]:
    bad_url = BadInput(
        "--otlp needs an http or https URL, such as http://localhost:4318.\n"
        "Percent-encode any @ / ? or # in a password."
    )
    if (origin := Origin.of(url)) is None:
        raise bad_url
    parts = urlsplit(url)
    if "@" in parts.path + parts.query + parts.fragment:  # what was read as the host may be part of a password
        raise bad_url
    path = "/v1/traces" if parts.path in ("", "/") else parts.path
    query = f"?{parts.query}" if parts.query else ""
    try:
        return origin, httpx.URL(f"{origin}{path}{query}")
    except (httpx.InvalidURL, ValueError):
        raise bad_url from None


def _basic_auth(url: str) -> dict[bytes, bytes]:
    login = basic_credentials_in(urlsplit(url).geturl())  # without the line break that a pasted key may bring
    return {b"authorization": login.encode()} if login else {}


def _setting(name: str) -> tuple[str, str]:
    """Return the name and value of the variable that OpenTelemetry's own exporters would use for a setting."""
    specific = f"OTEL_EXPORTER_OTLP_TRACES_{name}"
    variable = specific if os.environ.get(specific) else f"OTEL_EXPORTER_OTLP_{name}"
    return variable, os.environ.get(variable, "")


def _protocol() -> tuple[str, str]:
    variable, raw = _setting("PROTOCOL")
    protocol = raw.strip().lower() or "http/json"
    if protocol not in _CONTENT_TYPES:
        cause = "asks for gRPC, which --otlp does not speak" if protocol == "grpc" else "names no OTLP protocol"
        raise BadInput(
            f"{variable} {cause}.\n"
            "Set it to http/protobuf or http/json, and give --otlp the collector's HTTP port, usually 4318."
        )
    return variable, protocol


def _headers_in_environment() -> dict[bytes, bytes]:
    variable, text = _setting("HEADERS")
    headers = {}
    for number, pair in enumerate(filter(str.strip, text.split(",")), start=1):
        name, equals, raw = (part.strip() for part in pair.partition("="))
        value = unquote_to_bytes(os.fsencode(raw)).strip(b" \t")
        if not (equals and _HEADER_NAME.fullmatch(name)) or re.search(rb"[\x00-\x08\x0a-\x1f\x7f]", value):
            raise BadInput(
                f"item {number} of {variable} is not a header.\nWrite NAME=VALUE,NAME=VALUE, with %2C for a comma."
            )
        headers[name.lower().encode()] = value
    return headers


def _collector_tls() -> ssl.SSLContext:
    variable, file = _setting("CERTIFICATE")
    return tls_context(checked_ca_file(Path(file) if file else None, variable), None, with_system_roots=True)


def _retry_after(response: httpx.Response) -> float | None:
    """Return Retry-After in seconds, whether it holds seconds or a date. None if it is absent or unreadable."""
    raw = response.headers.get("retry-after", "").strip()
    try:
        if raw.isdecimal():
            seconds = float(raw)
        elif date := parsedate_tz(raw):
            seconds = mktime_tz(date) - time.time()
        else:
            return None
    except (ValueError, OverflowError):
        return None
    return min(max(seconds, 0), _LONGEST_RETRY_AFTER)


def _rejected(response: httpx.Response) -> int:
    """Return how many spans were rejected, which a collector reports in the body of a 200 reply."""
    body = b""
    for chunk in response.iter_raw():
        if len(body := body + chunk) > _LONGEST_REPLY:
            return 0
    if response.headers.get("content-type", "").startswith(_PROTOBUF):
        from a2atap.export.otlp.protobuf import rejected_spans

        return max(rejected_spans(body), 0)
    try:
        return max(int(get_in(jsontext.parse(body), "partialSuccess", "rejectedSpans") or 0), 0)
    except (ValueError, TypeError):
        return 0
