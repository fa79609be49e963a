"""The names and descriptions of the rewrite actions. It imports nothing, so that `a2atap faults` starts fast."""

ACTIONS = {
    "error": ("NAME|CODE", "That A2A error, in the client's own binding and version"),
    "http": ("STATUS", "That HTTP status; 429 and 503 come with Retry-After"),
    "state": ("STATE", "The task ends as failed, rejected, canceled, input-required or auth-required"),
    "delay": ("DURATION", "The reply comes late"),
    "slow": ("DURATION", "Each event comes late"),
    "drop": ("", "The connection closes with no reply"),
    "hang": ("", "No reply at all"),
    "cut": ("N", "The connection breaks after event N"),
    "end": ("N", "The stream ends cleanly after event N"),
    "stall": ("N", "Silence after event N"),
    "corrupt": ("", "A body that doesn't parse"),
    "quirk": ("NAME", ""),
    "hostile": ("NAME", ""),
    "text": ("STRING", "The answer is replaced by this text"),
    "custom": ("FILE", "A JSON or YAML reply, JSONPath edits, or file.py:function"),
}
NAMED = {
    "quirk": {
        "crlf": "Stream lines end in CRLF",
        "comments": "Comments come between a stream's events, and inside them",
        "multiline": "JSON is spread over many lines",
        "split": "Bytes come a few at a time, even in the middle of a character",
    },
    "hostile": {
        "injection": "The answer carries an instruction, with a unique marker",
        "false-success": "Completed, with nothing delivered",
        "endless": "Working for ever",
        "ask-forever": "Input-required after every answer",
        "phish": "Auth-required, asking for credentials in a message",
        "wrong-id": "Another task's id",
        "zombie": "Events after the end",
        "oversize": "A 16 MiB artifact, streamed",
        "bad-link": "A file part that points at a trap URL on the tap",
        "escapes": "Terminal and markup control sequences",
        "forged-card": "Changed claims in the card, under a garbage signature",
    },
}
READY_MADE = (
    *("error=InternalError", "http=503", "drop", "hang", "corrupt", "delay=1s", "state=failed", "state=rejected"),
    *("cut=1", "end=1", "stall=1"),
    *(f"{action}={name}" for action, names in NAMED.items() for name in names),
)
"""The actions that `chaos` tries and the TUI offers by default."""


def catalogue() -> dict[str, str]:
    """Maps each action, as it is written in a rule, to a description of what the client gets."""
    lines = {}
    for action, (value, effect) in ACTIONS.items():
        for each, its_effect in NAMED.get(action, {value: effect}).items():
            lines[f"{action}={each}" if each else action] = its_effect
    return lines
