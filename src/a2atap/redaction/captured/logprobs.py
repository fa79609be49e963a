"""A model's `logprobs` spell its text a second time, a token at a time, as strings and as lists of bytes."""

import re

from a2atap.redaction.bodies import as_text
from a2atap.util import jsontext
from a2atap.util.values import Json, members

LOGPROBS_KEYS = ("logprobs", "logprobsResult", "prompt_logprobs")
_NOT_EMPTY = re.compile(r'logprobs(?:Result)?"\s*:\s*(?:\{|\[(?!\]))')
_CHOSEN = ("content", "refusal", "tokens", "chosenCandidates")


def has_logprobs(text: str) -> bool:
    return _NOT_EMPTY.search(text) is not None


def spelled_in(document: Json) -> dict[str, str]:
    """Returns what the chosen tokens spell in each of the two ways, and what the other candidates' bytes spell."""
    found = _logprobs(document)
    lists = [*found, *(each.get(key) for each in found if isinstance(each, dict) for key in _CHOSEN)]
    chosen = [token for tokens in lists if isinstance(tokens, list) for token in tokens]
    tokens = [token if isinstance(token, dict) else {"token": token} for token in chosen]
    others = [value for _, key, value in members([token.get("top_logprobs") for token in tokens]) if key == "bytes"]
    return {
        "tokens": "".join([text for token in tokens if isinstance(text := token.get("token"), str)]),
        "bytes": as_text(b"".join([_as_bytes(token.get("bytes")) for token in tokens])),
        "candidates": as_text(b" ".join(map(_as_bytes, others))),
    }


def without_logprobs(text: str) -> str:
    """Empties the lists of tokens in a JSON text."""
    document = jsontext.parse(text)
    lists = [each for _, _, each in members(_logprobs(document)) if isinstance(each, list) and each]
    for tokens in lists:
        tokens.clear()
    return jsontext.dump(document) if lists else text


def _logprobs(document: Json) -> list[Json]:
    return [value for _, key, value in members(document) if key in LOGPROBS_KEYS]


def _as_bytes(numbers: Json) -> bytes:
    return bytes(each for each in numbers if type(each) is int and 0 <= each < 256) if type(numbers) is list else b""
