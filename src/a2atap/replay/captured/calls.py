"""A captured call in a cassette."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from math import inf

from a2atap.model.cassettes import Cassette
from a2atap.model.traffic import GATEWAY_LINK, NO_PARENT, SERVER_LINK, CallKind, Exchange, Request
from a2atap.protocol import operations as op
from a2atap.replay.captured.content import RequestContent, content_of
from a2atap.replay.captured.housekeeping import is_housekeeping
from a2atap.replay.tasks.recorded_tasks import CassetteIndex


@dataclass(eq=False)
class CassetteCall:
    number: int
    """Its position among the cassette's calls of its kind, counting from 1."""
    exchange: Exchange
    request: Request
    """The request, redacted by the same rules as live ones, which may hide more than the cassette's did."""
    is_onward: bool = False
    """Whether a peer, or a model or MCP server, made the call. That caller is replayed, so it won't do so again."""
    uses: int = 0

    @cached_property
    def content(self) -> RequestContent:
        return content_of(self.request)

    @cached_property
    def is_housekeeping(self) -> bool:
        """Whether the client may make the call more or less often than it did, even under --strict."""
        return is_housekeeping(self.request, self.content.body)

    def __str__(self) -> str:
        return f"{self.exchange.kind} call {self.number}"


def captured_calls(
    cassette: Cassette, index: CassetteIndex, redact: Callable[[Exchange], Request]
) -> list[CassetteCall]:
    """Numbers a cassette's captured calls, and marks those that a peer made."""
    first_called: dict[str, float] = {}
    for call in index.calls:
        if call.a2a_request.method in op.SENDS:
            first_called.setdefault(call.exchange.peer, call.exchange.at)

    def is_onward(exchange: Exchange) -> bool:
        """An agent that calls before anybody has called it is the client, even if it is later called as a peer."""
        if (cause := exchange.cause) is None:
            return False
        if cause.call != NO_PARENT or cause.link in (SERVER_LINK, GATEWAY_LINK):
            return True
        return first_called.get(cause.caller or "", inf) < exchange.at

    numbers: defaultdict[CallKind, count[int]] = defaultdict(lambda: count(1))
    return [CassetteCall(next(numbers[each.kind]), each, redact(each), is_onward(each)) for each in cassette.captured]
