"""Converts the binary messages of an AWS event stream to JSON, which can be read and redacted, and back.

A message is its length, the length of its headers, a CRC of those two, the headers, the payload, and a CRC of it all.
Its JSON is {"headers": {…}, "payload": …}, with "text" in place of a payload that is not a JSON object. A header that
is not a string is a list of its type and its bytes in hex. InvokeModel wraps each event in base64, under "bytes", and
that is decoded too. The payload's own spelling is kept, so a message that nothing changed comes back byte for byte.
"""

import base64
import json
import re
import struct
from zlib import crc32

from a2atap.http.splitters import Splitter
from a2atap.model.traffic import Headers, header
from a2atap.util import jsontext
from a2atap.util.base64 import from_base64
from a2atap.util.limits import JSON_DEPTH
from a2atap.util.values import Json, Object, object_at, string_at

_PRELUDE = struct.Struct(">III")
_CRC_BYTES = 4
_MOST_DEPTH = JSON_DEPTH - 2  # an event goes inside a payload, inside the message
_STRING = 7
_FIXED_SIZES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}  # the other types start with their length
_ENCODED_EVENT = re.compile(r'("bytes"\s*:\s*)"([^"]*)"')
_DECODED_EVENT = re.compile(r'"bytes"\s*:\s*(?=\{)')
_PAYLOAD = re.compile(r'\}\s*,\s*"payload"\s*:')


def says_aws_event_stream(headers: Headers) -> bool:
    return "vnd.amazon.eventstream" in header(headers, "content-type").lower()


class AwsMessageSplitter(Splitter):
    """Gives each message as JSON. From a wrong CRC on, where a client stops reading, the rest is kept as bytes."""

    _is_damaged = False

    def _first_length(self) -> int:
        if self._is_damaged or len(self._buffer) < _PRELUDE.size:
            return 0
        length, header_bytes, crc = _PRELUDE.unpack_from(self._buffer)
        self._is_damaged = crc != crc32(self._buffer[:8]) or length < _PRELUDE.size + header_bytes + _CRC_BYTES
        if self._is_damaged or len(self._buffer) < length:
            return 0
        self._is_damaged = _with_crc(bytes(self._buffer[: length - _CRC_BYTES])) != self._buffer[:length]
        return 0 if self._is_damaged else int(length)

    def _readable(self, message: bytes) -> bytes:
        return to_json(message)

    def _unfinished(self, rest: bytes) -> bytes:
        return rest.partition(b'"bytes"')[0]  # base64 that is not decoded can't be redacted

    def _may_end_without_delimiter(self) -> bool:
        return False


def to_json(message: bytes) -> bytes:
    start = _PRELUDE.size + _PRELUDE.unpack_from(message)[1]
    headers, payload = _read_headers(message[_PRELUDE.size : start]), _text(message[start:-_CRC_BYTES])
    if not _is_object(payload):
        return jsontext.dump({"headers": headers, "text": payload}).encode()
    if headers.get(":event-type") == "chunk":
        payload = _ENCODED_EVENT.sub(_decoded_event, payload, count=1)
    return _bytes(f'{{"headers":{jsontext.dump(headers)},"payload":{payload}}}')


def from_json(data: bytes) -> bytes:
    """Raises ValueError if `data` is not a message's JSON."""
    text = _text(data).rstrip()
    document = jsontext.parse(text)
    match list(object_at(document)):
        case ["headers", "payload"] if start := _PAYLOAD.search(text):
            payload = text[start.end() : -1]
        case ["payload", "headers"]:  # a tool has sorted or rewritten the cassette
            payload = jsontext.dump(document["payload"])
        case ["headers", "text"] | ["text", "headers"]:
            payload = string_at(document, "text") or ""
        case _:
            raise ValueError("it is not a message of an AWS event stream")
    if string_at(document, "headers", ":event-type") == "chunk" and object_at(document, "payload", "bytes"):
        payload = _with_encoded_event(payload)
    try:
        headers = b"".join([_write_header(name, value) for name, value in object_at(document, "headers").items()])
    except (TypeError, OverflowError) as error:
        raise ValueError("one of its headers can't be written") from error
    rest = headers + _bytes(payload)
    prelude = _with_crc(struct.pack(">II", _PRELUDE.size + len(rest) + _CRC_BYTES, len(headers)))
    return _with_crc(prelude + rest)


def error_in(document: Json) -> str | None:
    """The error that a message's JSON reports, if it is an exception and not an event."""
    if name := string_at(document, "headers", ":exception-type") or string_at(document, "headers", ":error-code"):
        return string_at(document, "payload", "message") or string_at(document, "headers", ":error-message") or name
    return None


def _read_headers(data: bytes) -> Object:
    headers: Object = {}
    at = 0
    while (type_at := at + 1 + data[at] if at < len(data) else at) < len(data):
        name, kind, start = _text(data[at + 1 : type_at]), data[type_at], type_at + 1
        at = start + _FIXED_SIZES.get(kind, 2 + int.from_bytes(data[start : start + 2]))
        headers[name] = _text(data[start + 2 : at]) if kind == _STRING else [kind, data[start:at].hex()]
    return headers


def _write_header(name: str, value: Json) -> bytes:
    named = len(_bytes(name)).to_bytes(1) + _bytes(name)
    if isinstance(value, str):
        return named + bytes([_STRING]) + len(_bytes(value)).to_bytes(2) + _bytes(value)
    kind, content = value
    return named + bytes([kind]) + bytes.fromhex(content)


def _decoded_event(field: re.Match[str]) -> str:
    event = _text(from_base64(field[2].replace("\\/", "/")) or b"")
    return field[1] + event.strip() if _is_object(event) else field[0]


def _with_encoded_event(payload: str) -> str:
    if not (field := _DECODED_EVENT.search(payload)):
        return payload
    start, end = field.end(), json.JSONDecoder().raw_decode(payload, field.end())[1]
    return f'{payload[:start]}"{base64.b64encode(_bytes(payload[start:end])).decode()}"{payload[end:]}'


def _is_object(text: str) -> bool:
    try:
        return text.lstrip().startswith("{") and isinstance(jsontext.parse(text, _MOST_DEPTH), dict)
    except ValueError:
        return False


def _with_crc(data: bytes) -> bytes:
    return data + crc32(data).to_bytes(_CRC_BYTES)


def _text(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def _bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")
