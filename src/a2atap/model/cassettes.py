"""A cassette: the calls of one run, in the form that is committed to version control and replayed."""

from dataclasses import dataclass, field, replace

from a2atap.model.fingerprints import BLANK_MARK, encodings
from a2atap.model.runs import RunConfig
from a2atap.model.traffic import EndReason, Exchange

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

    @property
    def has_redactions(self) -> bool:
        """Whether a URL or a body has a hidden value, so that comparing it depends on the rules that hid it."""
        contents = (content for exchange in self.exchanges for content in _contents(exchange))
        return any(placeholder in content for content in contents for placeholder in _PLACEHOLDERS)

    def of_peer(self, name: str, new_name: str) -> "Cassette":
        """Returns a cassette with only the calls to one peer, which is renamed to `new_name`."""
        peers = tuple(replace(peer, name=new_name) for peer in self.setup.peers if peer.name == name)
        exchanges = [replace(each, peer=new_name, cause=None) for each in self.exchanges if each.peer == name]
        return replace(self, setup=replace(self.setup, peers=peers, mode="forward"), exchanges=exchanges)

    def extended_by(self, replay: "Cassette") -> "Cassette":
        """Returns this cassette plus the calls of `replay` that real peers answered, shifted to come after its own."""
        shift = max((exchange.ended_at or 0 for exchange in self.exchanges), default=self.at) - replay.at
        forwarded = (each for each in replay.exchanges if not each.replayed)
        added = [_shifted(each, shift) for each in forwarded if each.ended is not EndReason.UNREACHABLE]
        redact = tuple(dict.fromkeys(self.setup.redact + replay.setup.redact))
        secret_env = tuple(dict.fromkeys(self.setup.secret_env + replay.setup.secret_env))
        names = {exchange.peer for exchange in added} - {peer.name for peer in self.setup.peers}
        peers = (*self.setup.peers, *(peer for peer in replay.setup.peers if peer.name in names))
        version = (self if self.has_redactions else replay).setup.redaction_version
        setup = replace(self.setup, peers=peers, redact=redact, secret_env=secret_env, redaction_version=version)
        return replace(self, setup=setup, exchanges=self.exchanges + added)


def _contents(exchange: Exchange) -> list[bytes]:
    frames = exchange.reply.frames if exchange.reply else []
    return [exchange.request.url.encode(errors="replace"), exchange.request.body, *(frame.data for frame in frames)]


def _shifted(exchange: Exchange, seconds: float) -> Exchange:
    reply = exchange.reply
    if reply:
        frames = [replace(frame, at=frame.at + seconds) for frame in reply.frames]
        reply = replace(reply, at=reply.at + seconds, frames=frames)
    return replace(
        exchange,
        cause=None,
        at=exchange.at + seconds,
        reply=reply,
        ended_at=(exchange.ended_at or exchange.at) + seconds,
    )
