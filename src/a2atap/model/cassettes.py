"""A cassette: the calls of one run, in the form that is committed to version control and replayed."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace

from a2atap.model.fingerprints import BLANK_MARK, encodings
from a2atap.model.runs import RunConfig
from a2atap.model.traffic import NO_PARENT, CallKind, EndReason, Exchange

_PLACEHOLDERS = tuple(each.encode() for each in encodings(BLANK_MARK))
"""The placeholder in each of its encodings. In a file part, it is inside base64."""


@dataclass(frozen=True)
class Cassette:
    name: str
    """The name of the file that the cassette was read from."""
    setup: RunConfig
    at: float
    exchanges: list[Exchange]
    is_whole: bool = True
    """False if the recorded run lost calls."""
    captured: list[Exchange] = field(default_factory=list)
    """The model, MCP and other HTTP calls, in the order in which they began. `exchanges` has the A2A calls."""
    edited_requests: tuple[str, ...] = ()
    """The ids of the calls whose requests were edited at a breakpoint. A cassette's file doesn't keep these."""

    @property
    def warning(self) -> str | None:
        """What to say when the cassette is saved."""
        if not self.edited_requests:
            return None
        return (
            f"the cassette has the request of {', '.join(self.edited_requests)} as it was edited at a breakpoint, "
            "so a replay may have no answer for what the client itself sends."
        )

    @property
    def all_exchanges(self) -> list[Exchange]:
        """The A2A calls, followed by the captured ones."""
        return self.exchanges + self.captured

    @property
    def ended_at(self) -> float:
        return max((exchange.ended_at or 0 for exchange in self.all_exchanges), default=self.at)

    @property
    def has_redactions(self) -> bool:
        """Whether a URL or a body has a hidden value, so that comparing it depends on the rules that hid it."""
        contents = (content for exchange in self.all_exchanges for content in _contents(exchange))
        return any(placeholder in content for content in contents for placeholder in _PLACEHOLDERS)

    def of_peer(self, name: str, new_name: str) -> "Cassette":
        """Returns a cassette with only the A2A calls to one peer, which is renamed to `new_name`."""
        peers = tuple(replace(peer, name=new_name) for peer in self.setup.peers if peer.name == name)
        exchanges = [replace(each, peer=new_name, cause=None) for each in self.exchanges if each.peer == name]
        setup = replace(self.setup, peers=peers, mode="forward", capture=())
        return replace(self, setup=setup, exchanges=exchanges, captured=[])

    def extended_by(self, replay: "Cassette", live: Collection[CallKind] = ()) -> "Cassette":
        """Returns this cassette plus the calls of `replay` that real servers answered, shifted to come after its own.

        Calls of the `live` kinds were not misses, so they are left out.
        """
        missed = {
            number: exchange for number, exchange in enumerate(replay.exchanges, start=1) if _is_answered_miss(exchange)
        }
        new_numbers = {number: new for new, number in enumerate(missed, start=len(self.exchanges) + 1)}
        shift = self.ended_at - replay.at
        added = [_shifted(each, shift, new_numbers) for each in missed.values()]
        captured = [
            _shifted(each, shift, new_numbers)
            for each in replay.captured
            if each.kind not in live and _is_answered_miss(each)
        ]
        names = {exchange.peer for exchange in added + captured} - {peer.name for peer in self.setup.peers}
        setup = replace(
            self.setup,
            peers=(*self.setup.peers, *(peer for peer in replay.setup.peers if peer.name in names)),
            redact=_union(self.setup.redact, replay.setup.redact),
            secret_env=_union(self.setup.secret_env, replay.setup.secret_env),
            redaction_version=(self if self.has_redactions else replay).setup.redaction_version,
            capture=_union(self.setup.capture, (exchange.kind for exchange in captured)),
        )
        return replace(self, setup=setup, exchanges=self.exchanges + added, captured=self.captured + captured)


def _union[T](first: Iterable[T], second: Iterable[T]) -> tuple[T, ...]:
    return tuple(dict.fromkeys([*first, *second]))


def _is_answered_miss(exchange: Exchange) -> bool:
    return not exchange.replayed and exchange.ended is not EndReason.UNREACHABLE


def _contents(exchange: Exchange) -> list[bytes]:
    frames = exchange.reply.frames if exchange.reply else []
    return [exchange.request.url.encode(errors="replace"), exchange.request.body, *(frame.data for frame in frames)]


def _shifted(exchange: Exchange, seconds: float, new_numbers: Mapping[int, int]) -> Exchange:
    """Returns an exchange moved in time. Its cause keeps its caller, and its parent if that has a new number."""
    reply, cause = exchange.reply, exchange.cause
    if reply:
        frames = [replace(frame, at=frame.at + seconds) for frame in reply.frames]
        reply = replace(reply, at=reply.at + seconds, frames=frames)
    return replace(
        exchange,
        cause=cause and replace(cause, call=new_numbers.get(cause.call, NO_PARENT)),
        at=exchange.at + seconds,
        reply=reply,
        ended_at=(exchange.ended_at or exchange.at) + seconds,
    )
