"""The rule for JSON that is not in UTF-8. Decoding replaces such bytes, so no other rule sees them."""

from a2atap.lint.context import EventContext, LintContext
from a2atap.lint.registry import EITHER, ERROR, LintRule, Problems, on_event, on_request

NOT_UTF8 = LintRule(
    "http/not-utf8",
    ERROR,
    EITHER,
    ("14.1.1", ""),
    "JSON has bytes that are not UTF-8, so a reader refuses it or garbles the text.",
    "Encode the body as UTF-8. Cut text into chunks between characters, and not between bytes.",
)


@on_request()
def _request(ctx: LintContext) -> Problems:
    if ctx.document is not None and ctx.binding != "grpc":
        yield from _invalid_bytes("The request", ctx.exchange.request.body)


@on_event()
def _reply(ctx: LintContext, received: EventContext) -> Problems:
    if received.document is not None and ctx.binding != "grpc":
        yield from _invalid_bytes("The reply", received.frame.data)


def _invalid_bytes(what: str, data: bytes) -> Problems:
    try:
        data.isascii() or data.decode()
    except UnicodeDecodeError as error:
        yield NOT_UTF8(f"{what} has the byte 0x{data[error.start]:02X} at offset {error.start}, which is not UTF-8")
