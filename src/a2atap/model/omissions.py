"""What the file that a call was imported from left out of it.

An omission is a clause of the exchange's `reason`. So every view shows it, and it goes into a cassette with the call.
"""

from collections.abc import Iterable
from enum import StrEnum

from a2atap.model.traffic import Exchange


class Omission(StrEnum):
    REQUEST = "the HAR file lacks the whole request"
    REPLY = "the HAR file lacks the whole reply"
    TIMES = "the HAR file lacks the timing of the stream"
    CREDENTIALS = "the HAR file may lack the credentials"


def omits(exchange: Exchange, omission: Omission) -> bool:
    return omission in (exchange.reason or "")


def with_omissions(reason: str, omissions: Iterable[Omission]) -> str | None:
    return "; ".join(filter(None, (reason, *(each for each in omissions if each not in reason)))) or None
