"""Extracts the searchable strings from a structure or a request, decoding them and joining split text."""

from collections import defaultdict
from collections.abc import Iterator
from urllib.parse import unquote_plus

from a2atap.model.fingerprints import BLANK_MARK, MARK
from a2atap.model.secret_summary import percent_layers
from a2atap.model.states import read_state
from a2atap.model.traffic import Request
from a2atap.protocol.models.registry import PROVIDERS
from a2atap.query.shapes import PROTOCOL_KEYS
from a2atap.util import jsontext
from a2atap.util.base64 import from_base64
from a2atap.util.values import Json, list_at, members, string_at


def strings_in(value: Json) -> Iterator[str]:
    """Yields a value's strings, its user-defined keys, its decoded files, and the joined text of its parts."""
    if isinstance(value, str):
        yield value
        return
    texts: defaultdict[str, list[str]] = defaultdict(list)
    files: defaultdict[str, list[bytes]] = defaultdict(list)
    for parent, key, member in members([value]):
        if isinstance(key, str) and key not in PROTOCOL_KEYS:
            yield key
        if isinstance(member, str):
            yield member
            if key == "raw" or member.startswith("data:"):
                yield from _decode_base64(member.rpartition(",")[2])
                if key == "raw" and MARK.search(member):  # part of the base64 was redacted, so the file is unreadable
                    yield BLANK_MARK
            elif key == "state" and member.startswith("TASK_STATE_"):
                yield read_state(member) or ""
        elif key == "parts":
            stream = string_at(parent, "artifactId") or string_at(parent, "role") or ""
            for part in list_at(parent, "parts"):
                texts[stream].append(string_at(part, "text") or "")
                if encoded := string_at(part, "raw"):
                    files[stream].append(from_base64(encoded) or b"")
    yield from ("".join(pieces) for pieces in texts.values() if len(pieces) > 1)
    for pieces in files.values():
        if len(pieces) > 1:
            yield from _joined_file(pieces)


def _joined_file(pieces: list[bytes]) -> Iterator[str]:
    yield b"".join(pieces).decode("utf-8", "replace")
    inner = b"".join(from_base64(piece.decode("latin-1")) or b"" for piece in pieces).decode("utf-8", "replace")
    if inner:  # each piece was encoded twice
        yield inner
    if MARK.search(inner):  # redaction re-encoded a piece, so the pieces may not join up
        yield BLANK_MARK


def _decode_base64(encoded: str, layers: int = 2) -> Iterator[str]:
    """Yields the decoded text of base64, up to `layers` deep. The Python SDKs encode files twice on 0.3 REST."""
    if content := from_base64(encoded):
        yield (text := content.decode("utf-8", "replace"))
        if "\0" in text:  # UTF-16, as Windows saves text
            yield text.replace("\0", "")
        if layers > 1:
            yield from _decode_base64(text, layers - 1)


def streamed_texts(events: Json) -> list[str]:
    """Returns the texts that a model's stream sent in pieces: its answer, its reasoning and its tools' arguments."""
    pieces: defaultdict[str, list[str]] = defaultdict(list)
    for event in events if isinstance(events, list) else ():
        for name, holder, key in (delta for provider in PROVIDERS for delta in provider.deltas(event)):
            pieces[name].append(holder[key])
    return ["".join(each) for each in pieces.values()]


def request_texts(request: Request, params: Json) -> list[str]:
    """Returns every text in a request, both as sent and decoded.

    The raw body is included because `params` leaves some of it out, such as the JSON-RPC id and repeated keys.
    """
    body = request.body.decode("utf-8", "replace").replace("\0", "")
    texts = [request.url, *strings_in(params), body]
    for name, value in request.headers:
        texts += [f"{name}: {value}", value]
        if name.endswith("-bin"):
            texts += _decode_base64(value)

    def collect(string: str) -> str:
        texts.append(string)
        return string

    jsontext.map_strings(body, collect)
    decoded = [layer for text in texts if "%" in text for layer in (*percent_layers(text), unquote_plus(text))]
    return list(dict.fromkeys(texts + decoded))


def numbers_in(value: Json) -> Iterator[float]:
    return (member for _, _, member in members([value]) if type(member) in (int, float))
