"""Lets a dummy key stand where the recording had a real one, without hiding the same word everywhere else."""

import os
import re
from dataclasses import replace

from a2atap.model.cassettes import Cassette
from a2atap.model.fingerprints import BLANK_MARK
from a2atap.model.traffic import Request
from a2atap.redaction.bodies import as_text
from a2atap.redaction.captured.names import is_dummy_key, is_word
from a2atap.redaction.rules import RedactionRules
from a2atap.util import jsontext

_KEY_FIELD = re.compile(rb'((?:[Kk]ey|[Tt]oken|[Ss]ecret|KEY|TOKEN|SECRET)"\s*:\s*")([\w .-]{1,64})(?=")')


def dummy_variables(cassette: Cassette) -> dict[str, str]:
    """Returns the cassette's `--secret-env` variables that now hold a dummy, such as `x` or `test`, by name.

    A real secret can be as short or as plain. But it would have been hidden, so a value is a dummy only if the cassette
    has it in clear.
    """
    values = {name: os.environ.get(name, "").strip() for name in cassette.setup.secret_env}
    return {
        name: value
        for name, value in values.items()
        if value and (is_word(value) or is_dummy_key(value)) and _has_in_clear(cassette, value)
    }


def rules_for_dummy_variables(cassette: Cassette) -> RedactionRules:
    """Returns rules that hide each dummy as a whole word, for a prompt that had the real key in its place."""
    return RedactionRules.parse(
        [rf"regex:(?<![\w-]){re.escape(value)}(?![\w-])" for value in dummy_variables(cassette).values()]
    )


def without_dummy_fields(request: Request) -> Request:
    """Hides the dummies under names such as `github_token`, where redaction hides only what looks like a real key."""

    def hide(field: re.Match[bytes]) -> bytes:
        return field[1] + BLANK_MARK.encode() if is_dummy_key(field[2].decode()) else field[0]

    return replace(request, body=_KEY_FIELD.sub(hide, request.body))


def _has_in_clear(cassette: Cassette, value: str) -> bool:
    """Only strings count, since a secret that was sent as a JSON number is not hidden."""
    for exchange in cassette.all_exchanges:
        request, frames = exchange.request, exchange.reply.frames if exchange.reply else []
        if any(value in text for text in (request.url, *(text for _, text in request.headers))):
            return True
        for text in map(as_text, (request.body, *(frame.data for frame in frames))):
            if value in text and jsontext.map_strings(text, lambda each: each.replace(value, "")) != text:
                return True
    return False
