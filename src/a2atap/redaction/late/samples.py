"""Rules out most stored calls when a secret is learnt late, at a small part of the cost of redacting them again.

A secret's opening is its first `COVERS_A_WORD` characters. A call's sample is a list of words from the texts that
redaction searches. Wherever redaction would find a secret, whole, split or cut short, one of those words lies within
the secret's opening. To keep samples small, that holds only for an opening that has no white space and no quote.
"""

import re
from collections.abc import Iterable

from a2atap.model.traffic import CallKind, EndReason, Exchange, Frame
from a2atap.redaction import unparsed
from a2atap.redaction.bodies import BodyRedactor, as_text
from a2atap.redaction.search.words import COVERS_A_WORD, WORD, at_every_offset, narrowed, words_of
from a2atap.redaction.split_secrets import by_stream
from a2atap.util import jsontext

_UNBROKEN = re.compile(rf'[^\s"]{{{COVERS_A_WORD},}}')
_UNBROKEN_EDGE = re.compile(rf'[^\s"]{{{WORD},}}')

type Sample = memoryview


class SampleSearch:
    """Searches samples for some spellings of secrets. It may report one that is not there, but never misses one."""

    def __init__(self, spellings: Iterable[str]) -> None:
        openings = [spelling[:COVERS_A_WORD] for spelling in spellings]
        self._can_rule_out = all(map(_UNBROKEN.fullmatch, openings))
        self._words = set(words_of(b"".join(map(at_every_offset, openings))))

    def may_be_in(self, sample: Sample) -> bool:
        return not (self._can_rule_out and self._words.isdisjoint(sample))


def has_broken_off(exchange: Exchange) -> bool:
    """Whether a reply may end in the first few characters of a secret, whose rest a subscription then brings."""
    return exchange.ended is not EndReason.OK and bool(exchange.reply and exchange.reply.frames)


def sample_of(exchange: Exchange, bodies: BodyRedactor) -> Sample | None:
    """Returns the sample of a redacted call, or None if the call has a form in which only redaction finds a secret."""
    request, reply = exchange.request, exchange.reply
    headers = request.headers + (reply.headers if reply else ())
    if exchange.kind is not CallKind.A2A or exchange.original or exchange.original_request:
        return None
    if has_broken_off(exchange) or any(name.endswith("-bin") for name, _ in headers):
        return None
    texts, edges = [request.url, exchange.reason or "", *(value for _, value in headers)], []
    for frames in ([Frame(0, request.body)], reply.frames if reply else []):
        written = [as_text(frame.data) for frame in frames]
        if any(map(unparsed.may_have_file, written)):
            return None
        if (read := _read_quickly(written) or _read_as_json(frames, bodies)) is None:
            return None
        strings, pieces = read
        texts += written + strings
        # A piece may end too early in a secret for that to cover a word. The next piece then goes on with it.
        edges += [edge for piece in pieces for edge in (piece[-COVERS_A_WORD + 1 :], piece[:WORD])]
    at_edges = b"".join(map(at_every_offset, set(_UNBROKEN_EDGE.findall(" ".join(edges)))))
    return words_of(at_edges + narrowed("".join(set(_UNBROKEN.findall(" ".join(texts))))))


def _read_quickly(written: list[str]) -> tuple[list[str], list[str]] | None:
    """Like `_read_as_json`, without parsing. The text parts needn't be joined if each that may follow has a word."""
    parts: list[str] = []
    for text in written:
        if "\\" in text or "\0" in text or (found := unparsed.text_parts(text)) is None:
            return None
        parts += found
    if any(len(part) < WORD for part in parts[1:]):
        return None
    return [], parts + [text.rstrip("\r\n") for text in written]  # which may not be JSON after all


def _read_as_json(frames: list[Frame], bodies: BodyRedactor) -> tuple[list[str], list[str]] | None:
    """Returns the texts that the frames don't have literally, and the pieces at whose end a secret may break off."""
    parsed = [bodies.parse(frame, lambda document: document) for frame in frames]
    if any(body.files or body.edited or (body.text and not body.is_json) for body in parsed):
        return None
    streams = ["".join([part["text"] for _, part in parts]) for parts in by_stream(parsed).values()]
    strings = streams.copy()

    def note(string: str) -> str:
        strings.append(string)
        return string

    for body in parsed:
        if body.text and "\\" in body.text:
            jsontext.map_strings(body.text, note)
    return strings, streams
