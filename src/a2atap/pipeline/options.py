"""The settings of a pipeline: what it does besides recording."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from a2atap.model.traffic import CallKind
from a2atap.util.urls import Origin

if TYPE_CHECKING:  # a plain recording starts without them
    from a2atap.mock.agent import MockAgent
    from a2atap.pipeline.breakpoints.registry import BreakpointRegistry
    from a2atap.policy.evaluation import Policy
    from a2atap.replay.replayer import Replayer
    from a2atap.rewrite.rewriter import Rewriter


class CommandNetwork(Protocol):
    """The pipeline's view of the network namespace of --isolate."""

    def host_dialled(self, address: tuple[str, int], host_header: str = "") -> str | None:
        """The host of the peer that a connection to `address` is for. None if that is no peer's address."""

    def command_address(self, host: str, port: int) -> str | None:
        """The IP address at which the command itself serves `host` and `port`, if it does."""


@dataclass(frozen=True)
class PipelineOptions:
    capture: frozenset[CallKind] = frozenset()
    """The kinds of call that are recorded besides A2A."""
    replayer: "Replayer | None" = None
    live: frozenset[CallKind] = frozenset()
    """In a replay, the kinds of call that go to their real servers."""
    forwards_misses: bool = False
    forwards_model_misses: bool = False
    """Model calls that the cassette lacks go to the real model, even if other misses go nowhere."""
    passes_others: bool = False
    """In a replay, traffic that has nothing to do with a peer goes to the network."""
    peer_replayers: "dict[str, Replayer]" = field(default_factory=dict)
    """A replayer for each replayed peer, when other peers are live."""
    mock: "MockAgent | None" = None
    """It answers for the run's only peer."""
    rewriter: "Rewriter | None" = None
    breakpoints: "BreakpointRegistry | None" = None
    """Set if there is a UI, in which the user can add some. It needs a `rewriter`."""
    policy: "Policy | None" = None
    enforces: bool = False
    keep_card: bool = False
    browser_hosts: frozenset[str] = frozenset()
    browser_host_flag: str = "--browser-host "
    """What the user types in front of a name to add it to `browser_hosts`."""
    isolates: bool = False
    isolation: CommandNetwork | None = None
    """The command's network, which the session makes if `isolates` is set."""

    @property
    def refuses_others(self) -> bool:
        return bool(self.replayer or self.mock) and not (self.forwards_misses or self.passes_others)

    @property
    def is_offline(self) -> bool:
        return self.refuses_others and not (self.live or self.forwards_model_misses)

    @property
    def replayers(self) -> "list[Replayer]":
        return [each for each in (self.replayer, *self.peer_replayers.values()) if each]

    @property
    def may_answer(self) -> bool:
        """Whether the tap may answer or resend a call, and so needs all of its request however large it is."""
        has_rules = self.rewriter and self.rewriter.rules  # a UI has a rewriter before it has any rule
        return bool(self.replayers or self.mock or has_rules or self.enforces)

    @property
    def offline_flag(self) -> str:
        """The flag that makes a proxy refuse other traffic."""
        return "--isolate" if self.isolation else "--offline"

    def is_commands_own(self, host: str, port: int) -> bool:
        """Whether the isolated command runs this server itself, so that a call to it leaves nothing."""
        return bool(self.isolation and self.isolation.command_address(host, port))

    def refuses_others_at(self, origin: Origin) -> bool:
        return self.refuses_others and not self.is_commands_own(origin.host, origin.port)

    def answers_for(self, peer: str | None) -> bool:
        """Whether a cassette or a mock stands in for the peer."""
        return bool(self.mock or self.replayer_for(peer))

    def replayer_for(self, peer: str | None) -> "Replayer | None":
        return self.replayer or self.peer_replayers.get(peer or "")
