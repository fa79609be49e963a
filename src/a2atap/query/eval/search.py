"""Every text that a structure holds, as a reader of it would see them."""

from collections import defaultdict
from collections.abc import Iterator
from urllib.parse import unquote_plus

from a2atap.model.fingerprints import BLANK_MARK, MARK
from a2atap.model.secret_summary import percent_layers
from a2atap.model.states import read_state
from a2atap.model.traffic import Request
from a2atap.query.shapes import PROTOCOL_KEYS
from a2atap.util import jsontext
from a2atap.util.base64 import from_base64
from a2atap.util.values import Json, list_at, members, string_at


def strings_in(value: Json) -> Iterator[str]:
    """Strings, keys other than the protocol's own, the contents of file parts, and texts that came in pieces."""
    if isinstance(value, str):
        yield value
        return
    texts: defaultdict[str, list[str]] = defaultdict(list)
    files: defaultdict[str, list[bytes]] = defaultdict(list)
    for holder, key, member in members([value]):
        if isinstance(key, str) and key not in PROTOCOL_KEYS:
            yield key
        if isinstance(member, str):
            yield member
            if key == "raw" or member.startswith("data:"):
                yield from _inside(member.rpartition(",")[2])
                if key == "raw" and MARK.search(member):  # a rule hid some of the base64, so the file can't be read
                    yield BLANK_MARK
            elif key == "state" and member.startswith("TASK_STATE_"):
                yield read_state(member) or ""
        elif key == "parts":
            channel = string_at(holder, "artifactId") or string_at(holder, "role") or ""
            for part in list_at(holder, "parts"):
                texts[channel].append(string_at(part, "text") or "")
                if encoded := string_at(part, "raw"):
                    files[channel].append(from_base64(encoded) or b"")
    yield from ("".join(pieces) for pieces in texts.values() if len(pieces) > 1)
    for pieces in files.values():
        yield from _joined_file(pieces) if len(pieces) > 1 else ()


def _joined_file(pieces: list[bytes]) -> Iterator[str]:
    yield b"".join(pieces).decode("utf-8", "replace")
    inner = b"".join(from_base64(piece.decode("latin-1")) or b"" for piece in pieces).decode("utf-8", "replace")
    if inner:  # each piece was encoded twice
        yield inner
    if MARK.search(inner):  # redaction encoded a piece anew, so the pieces may not fit together any more
        yield BLANK_MARK


def _inside(encoded: str, layers: int = 2) -> Iterator[str]:
    """The Python SDKs encode twice on 0.3 REST."""
    if content := from_base64(encoded):
        yield (text := content.decode("utf-8", "replace"))
        if "\0" in text:  # UTF-16, as Windows saves text
            yield text.replace("\0", "")
        if layers > 1:
            yield from _inside(text, layers - 1)


def request_texts(request: Request, params: Json) -> list[str]:
    """Each text in a request, with its encodings undone.

    The body as it came has what the normal form leaves out, such as the JSON-RPC id and repeated keys.
    """
    body = request.body.decode("utf-8", "replace").replace("\0", "")
    texts = [request.url, *strings_in(params), body]
    for name, value in request.headers:
        texts += [f"{name}: {value}", value, *(_inside(value) if name.endswith("-bin") else ())]

    def note(string: str) -> str:
        texts.append(string)
        return string

    jsontext.map_strings(body, note)
    decoded = [layer for text in texts if "%" in text for layer in (*percent_layers(text), unquote_plus(text))]
    return list(dict.fromkeys(texts + decoded))


def numbers_in(value: Json) -> Iterator[float]:
    return (member for _, _, member in members([value]) if type(member) in (int, float))
