"""The settings of a pipeline: what it does besides recording."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from a2atap.model.traffic import CallKind

if TYPE_CHECKING:  # a plain recording starts without them
    from a2atap.policy.evaluation import Policy
    from a2atap.replay.replayer import Replayer
    from a2atap.rewrite.rewriter import Rewriter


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
    rewriter: "Rewriter | None" = None
    policy: "Policy | None" = None
    enforces: bool = False
    keep_card: bool = False
    browser_hosts: frozenset[str] = frozenset()
    browser_host_flag: str = "--browser-host "
    """What the user types in front of a name to add it to `browser_hosts`."""

    @property
    def refuses_others(self) -> bool:
        return self.replayer is not None and not (self.forwards_misses or self.passes_others)

    @property
    def is_offline(self) -> bool:
        return self.refuses_others and not (self.live or self.forwards_model_misses)

    @property
    def replayers(self) -> "list[Replayer]":
        return [each for each in (self.replayer, *self.peer_replayers.values()) if each]

    @property
    def may_answer(self) -> bool:
        """Whether the tap may answer or resend a call, and so needs all of its request however large it is."""
        return bool(self.replayers or self.rewriter or self.enforces)

    def replayer_for(self, peer: str | None) -> "Replayer | None":
        return self.replayer or self.peer_replayers.get(peer or "")
