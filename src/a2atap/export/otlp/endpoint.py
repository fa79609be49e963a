"""An OTLP/HTTP endpoint. Its URL, its headers and its replies may all hold credentials, so none is ever quoted."""

import os
import re
import ssl
import time
from contextlib import closing
from email.utils import mktime_tz, parsedate_tz
from typing import NamedTuple
from urllib.parse import unquote_to_bytes, urlsplit

import certifi
import httpx

from a2atap.util import jsontext
from a2atap.util.errors import BadInput
from a2atap.util.urls import Origin, basic_credentials_in
from a2atap.util.values import get_in

_TIMEOUT = httpx.Timeout(10).as_dict()
_LONGEST_REPLY = 2**16
_LONGEST_RETRY_AFTER = 300
_JSON, _PROTOBUF = "application/json", "application/x-protobuf"
_CONTENT_TYPES = {"http/json": _JSON, "http/protobuf": _PROTOBUF}
_TRY_LATER = (429, 502, 503, 504)
_HINTS = {
    **dict.fromkeys((301, 302, 303, 307, 308), ", a redirect, which is not followed"),
    **dict.fromkeys((401, 403), ", so check the credentials"),
    404: ", so check the path, which usually ends in /v1/traces",
}
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


class Receipt(NamedTuple):
    accepted: int
    trouble: str | None = None
    is_worth_retrying: bool = False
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
        # A bare transport heeds no proxy variable, follows no redirect and logs no URL. So credentials go only here,
        # and never back through the tap, at which those variables may point.
        self._transport = httpx.HTTPTransport(verify=_trust())

    def post(self, document: str, spans: int) -> Receipt:
        """`document` is an ExportTraceServiceRequest in OTLP's JSON, with that many spans."""
        request = httpx.Request(
            "POST", self._url, headers=self._headers, content=self._encoded(document), extensions={"timeout": _TIMEOUT}
        )
        try:
            with closing(self._transport.handle_request(request)) as response:
                if not response.is_success:
                    status = response.status_code
                    trouble = f"it answered {status}{self._hints.get(status, '')}"
                    return Receipt(0, trouble, status in _TRY_LATER, _retry_after(response))
                rejected = min(_rejected(response), spans)
        except httpx.TimeoutException:
            return Receipt(0, "it is too slow", is_worth_retrying=True)
        except httpx.ConnectError as error:  # in the words of the system, before anything was sent
            return Receipt(0, f"cannot connect ({error})", is_worth_retrying=True)
        except httpx.TransportError:
            return Receipt(0, "it gave no HTTP reply", is_worth_retrying=True)
        return Receipt(spans - rejected, "it rejected some" if rejected else None)

    def close(self) -> None:
        self._transport.close()

    def _encoded(self, document: str) -> bytes:
        if self._headers["content-type"] == _JSON:
            return document.encode()
        from a2atap.export.otlp.protobuf import encode_request

        return encode_request(document)


def _address(url: str) -> tuple[Origin, httpx.URL]:
    refusal = BadInput(
        "--otlp needs an http or https URL, such as http://localhost:4318.\n"
        "Percent-encode any @ / ? or # in a password."
    )
    if (origin := Origin.of(url)) is None:
        raise refusal
    parts = urlsplit(url)
    if "@" in parts.path + parts.query + parts.fragment:  # what was read as the host may be part of a password
        raise refusal
    path = "/v1/traces" if parts.path in ("", "/") else parts.path
    try:
        return origin, httpx.URL(f"{origin}{path}{'?' * bool(parts.query)}{parts.query}")
    except (httpx.InvalidURL, ValueError):
        raise refusal from None


def _basic_auth(url: str) -> dict[bytes, bytes]:
    login = basic_credentials_in(urlsplit(url).geturl())  # without the line break that a pasted key may bring
    return {b"authorization": login.encode()} if login else {}


def _setting(name: str) -> tuple[str, str]:
    """The variable that OpenTelemetry's own exporters would heed, and its value."""
    specific = f"OTEL_EXPORTER_OTLP_TRACES_{name}"
    variable = specific if os.environ.get(specific) else f"OTEL_EXPORTER_OTLP_{name}"
    return variable, os.environ.get(variable, "")


def _protocol() -> tuple[str, str]:
    variable, written = _setting("PROTOCOL")
    protocol = written.strip().lower() or "http/json"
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
        name, equals, written = (part.strip() for part in pair.partition("="))
        value = unquote_to_bytes(os.fsencode(written)).strip(b" \t")
        if not (equals and _HEADER_NAME.fullmatch(name)) or re.search(rb"[\x00-\x08\x0a-\x1f\x7f]", value):
            raise BadInput(
                f"item {number} of {variable} is not a header.\nWrite NAME=VALUE,NAME=VALUE, with %2C for a comma."
            )
        headers[name.lower().encode()] = value
    return headers


def _trust() -> ssl.SSLContext:
    variable, file = _setting("CERTIFICATE")
    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())
    try:
        if file:
            context.load_verify_locations(file)
    except OSError:
        raise BadInput(f"{variable} names {file}, which is not a readable file of certificates in PEM.") from None
    return context


def _retry_after(response: httpx.Response) -> float | None:
    """The header has either seconds or a date. One that is unreadable counts as absent."""
    written = response.headers.get("retry-after", "").strip()
    try:
        if written.isdecimal():
            seconds = float(written)
        elif date := parsedate_tz(written):
            seconds = mktime_tz(date) - time.time()
        else:
            return None
    except (ValueError, OverflowError):
        return None
    return min(max(seconds, 0), _LONGEST_RETRY_AFTER)


def _rejected(response: httpx.Response) -> int:
    """A collector that takes only some of the spans says so in a reply of 200."""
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
