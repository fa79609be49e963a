"""The rule for a body whose compression is not what its Content-Encoding says."""

from a2atap.http.content_encoding import Inflater
from a2atap.lint.registry import EITHER, ERROR, WARNING, LintRule, Problem
from a2atap.protocol.schema.validation import shown

CONTENT_ENCODING = LintRule(
    "http/content-encoding",
    ERROR,
    EITHER,
    ("9.1", "3.2.1"),
    "A body is not compressed as its Content-Encoding says, so it can't be read.",
    "Name in Content-Encoding exactly the compression that the body has.",
)
UNKNOWN_ENCODING = LintRule(
    "http/unknown-encoding",
    WARNING,
    EITHER,
    ("", ""),
    "A body has a Content-Encoding other than gzip, deflate, br and zstd, so it was forwarded but not checked.",
    "Use an encoding that the other side accepts, or none. A charset belongs in Content-Type.",
)

_MAGIC_NUMBERS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"\x78\x9c": "deflate"}


def encoding_fault(what: str, label: str, decoded: bytes) -> Problem | None:
    """Returns the fault in the encoding of a body that can't be read, if that is why.

    `label` is its Content-Encoding, and `decoded` is as much as came of undoing that.
    """
    is_labelled = label.strip().lower() not in ("", "identity")
    if actual := next((name for magic, name in _MAGIC_NUMBERS.items() if decoded.startswith(magic)), None):
        if is_labelled:
            message = f"{what} is compressed twice: under its Content-Encoding {shown(label)}, it is {actual}"
            return CONTENT_ENCODING(message, "twice", cure="Compress in the application or in the proxy, not in both.")
        cure = f"Send Content-Encoding: {actual}, and check that no proxy strips it. Or do not compress the body."
        return CONTENT_ENCODING(f"{what} is {actual}, and has no Content-Encoding to say so", "unlabelled", cure=cure)
    if not Inflater(label).is_supported:
        return UNKNOWN_ENCODING(f"{what} has the unknown Content-Encoding {shown(label)}", shown(label))
    is_text = bool(decoded) and decoded[:8].isascii() and decoded[:8].decode().strip().isprintable()
    if is_labelled and not is_text:
        cure = "Compress the body, or drop the header. A proxy that decompresses a body must remove the header too."
        message = f"{what} is labelled Content-Encoding: {shown(label)}, and is not valid in that encoding"
        return CONTENT_ENCODING(message, "mislabelled", cure=cure, cause=label)
    return None
