"""The only place that matches on the text of mitmproxy's errors. None of these cases has a code to go by.

Addons get a failure only as a string, in `flow.error.msg` or `connection.error`. The HTTP layer's own events do carry
an `ErrorCode`, which the patches use where it is enough, as for a failed connection. It isn't enough for a stream
reset: apart from CANCEL and HTTP_1_1_REQUIRED, a reset gets the same generic code as a lost connection.

A test checks that each text still appears in mitmproxy's source.
"""

STREAM_RESET = "stream reset"
BY_CLIENT = "by client"
CLOSED_EARLY = "connection closed early"
BAD_CERTIFICATE = "certificate verify"


def is_stream_reset(message: str) -> bool:
    return message.startswith(STREAM_RESET)


def blames_client(message: str) -> bool:
    return BY_CLIENT in message


def without_blame(message: str) -> str:
    """Removes "by client", which mitmproxy says of a stream reset whichever side sent it."""
    return message.replace(f" {BY_CLIENT}", "")


def is_closed_before_handshake(message: str | None) -> bool:
    """Whether the connection closed before the tap had shown the client a certificate."""
    return message == CLOSED_EARLY


def is_bad_certificate(message: str) -> bool:
    return BAD_CERTIFICATE in message.lower()
