"""Finds credentials in the free text of a captured call: what `Scanner` finds, XML elements, and well-known keys."""

import re
from collections.abc import Iterator

from a2atap.model.secret_values import KEY_FORMATS, KEY_OPENINGS, looks_random
from a2atap.redaction import url_paths
from a2atap.redaction.captured.names import certainty_of, is_verdict
from a2atap.redaction.rules import Certainty, is_secret
from a2atap.redaction.scanner import LONGEST_OPEN, Found, Scanner

_ELEMENT = re.compile(
    r"<(?:[\w.-]{1,32}+:)?(?P<name>[\w.-]{1,64}+)(?:\s[^<>]{0,256}+)?(?<!/)>\s*+"
    r"(?:<!\[CDATA\[(?P<data>[^\]]*+)|(?P<text>[^<]*+)(?=</|<?\Z))"
)
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]{0,40}PRIVATE KEY-----(?:\s|\\+[nr])*+((?:[\w+/=\s]|\\+[nr/])*+)")
_PRIVATE_KEY_END = re.compile(r"(?:\s|\\+[nr]){1,4}\Z")
_MORE_OPENINGS = (
    *("ek_", "gsk_", "hf_", "xai-", "pplx-", "tvly-", "ya29."),
    *("github_pat_", "gho_", "ghs_", "ghu_", "glpat-", "xoxp-", "sk_live_", "rk_live_"),
)
_MORE_KEYS = re.compile(rf"\b(?:{'|'.join(map(re.escape, _MORE_OPENINGS))})(?:\w\.)?[\w-]{{20,}}")
_KEYS = (
    (_MORE_OPENINGS, _MORE_KEYS),
    (("sk-", "AKIA", "ghp_", "xoxb-", "AIza"), KEY_FORMATS["what looks like an API key"]),
    (("eyJ",), KEY_FORMATS["a JWT"]),
)
_LAST_WORD = re.compile(r"(?<![\w.-])[\w.-]++\Z")
_OPENINGS = (*KEY_OPENINGS, *_MORE_OPENINGS, "-----BEGIN")
_SCHEMA = re.compile(
    r"""\{\s*(?:["'](?:properties|description|title|anyOf|\$ref)["']\s*:|"""
    r"""["']type["']\s*:\s*["'](?:object|string|array|dict|str)["'])""",
    re.IGNORECASE,
)
_THOUGHT_SIGNATURE = re.compile(r"thought_?signature\W*\Z", re.IGNORECASE)


class CapturedScanner(Scanner):
    def find(self, text: str) -> list[Found]:
        found = [
            each
            for each in super().find(text)
            if not _THOUGHT_SIGNATURE.search(text, max(each.start - 32, 0), each.start)
            and (each.is_in_url or not is_verdict(text[each.start : each.end]))
        ]
        if "</" in text:
            found += [place for place, is_credential in _elements(text) if is_credential and place.end < len(text)]
        return found + list(_keys(text))

    def open_start(self, text: str) -> int | None:
        offset = max(len(text) - LONGEST_OPEN, 0)
        tail = text[offset:]
        starts = [place.start for place, _ in _elements(tail) if place.end >= len(tail) - 1] if ">" in tail else []
        word = _LAST_WORD.search(tail, tail.rfind(" ") + 1)
        if word and any(word[0].startswith(opening[: len(word[0])]) for opening in _OPENINGS):
            starts.append(word.start())
        if "://" in tail:
            starts += [start for start, end in url_paths.places_of_keys(tail) if end == len(tail)]
        if (begin := tail.rfind("-----BEGIN ")) >= 0 and "-----END" not in tail[begin:]:
            starts.append(begin)
        return offset + min(starts) if starts else super().open_start(text)

    def _opens_credentials(self, text: str, name: re.Match[str]) -> bool:
        return super()._opens_credentials(text, name) and not _SCHEMA.match(text, name.end())


def _elements(text: str) -> Iterator[tuple[Found, bool]]:
    """Yields the text of each XML element whose name could be a credential's, and whether it is a credential."""
    for element in _ELEMENT.finditer(text):
        name, group = element["name"], "text" if element["data"] is None else "data"
        # In XML, <Key> and <Code> are an object's name and an error's.
        if (certainty := certainty_of(name)) > Certainty.AMBIGUOUS or name.lower() == "token":
            value, start = element[group].rstrip(), element.start(group)
            place = Found(start, start + len(value), False, is_common_word=value.isalpha() and not looks_random(value))
            yield place, bool(value) and is_secret(certainty, value)


def _keys(text: str) -> Iterator[Found]:
    """Yields the keys that can be told by their format alone."""
    for openings, pattern in _KEYS:
        for opening in openings:
            start = text.find(opening)
            while start >= 0:
                key = pattern.match(text, start)
                if key and looks_random(key[0]):
                    yield Found(*key.span(), False)
                start = text.find(opening, key.end() if key else start + 1)
    if "PRIVATE KEY-----" in text:
        for key in _PRIVATE_KEY.finditer(text):
            if looks_random(content := _PRIVATE_KEY_END.sub("", key[1])):
                yield Found(key.start(1), key.start(1) + len(content), False)
