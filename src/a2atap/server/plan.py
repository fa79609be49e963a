"""A tap's replay, rewrite and policy settings, and the results that they produce during a run."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from a2atap.util.text import one_line, pluralize
from a2atap.util.values import Object

if TYPE_CHECKING:  # a plain recording starts without them
    from a2atap.policy.evaluation import Policy
    from a2atap.replay.matching.misses import Miss
    from a2atap.replay.replayer import Replayer
    from a2atap.rewrite.rewriter import Rewriter


class Block(NamedTuple):
    peer: str
    cause: str

    def __str__(self) -> str:
        return f"a call to {self.peer} was stopped by the {self.cause}"


@dataclass
class Plan:
    replayer: "Replayer | None" = None
    rewriter: "Rewriter | None" = None
    forwards_misses: bool = False
    passes_others: bool = False
    """In a replay, traffic that has nothing to do with a peer goes to the network."""
    peer_replayers: "dict[str, Replayer]" = field(default_factory=dict)
    """A replayer for each replayed peer, when other peers are live."""
    policy: "Policy | None" = None
    enforces: bool = False
    blocks: list[Block] = field(default_factory=list)
    """The calls that the policy stopped."""
    misses: "list[Miss]" = field(default_factory=list)
    answered_otherwise: int = 0
    """Calls that a real peer or a rule answered, and not the cassette."""
    forwarded: int = 0
    refused: int = 0
    """Requests for no peer that --offline kept from the network."""

    @property
    def is_offline(self) -> bool:
        return self.replayer is not None and not (self.forwards_misses or self.passes_others)

    def replayer_for(self, peer: str | None) -> "Replayer | None":
        return self.replayer or self.peer_replayers.get(peer or "")

    def complaints(self) -> list[str]:
        """Returns the reasons why the replay failed, if it did."""
        if self.replayer is None:
            return []
        found = [f"the replay failed: {pluralize(len(self.misses), 'call')} matched nothing."] if self.misses else []
        if not (self.replayer.served or self.misses or self.answered_otherwise):
            found.append(self._why_nothing_was_served(is_proxy=self.replayer.is_proxy))
        if self.replayer.is_strict and not self.replayer.is_whole:
            found.append("--strict: the cassette's run lost calls, so nobody can tell which were never made.")
        for call, possible_cause in self.replayer.never_made() if self.replayer.is_strict else ():
            what = f'"{one_line(call.a2a_request.text or "")}" to {call.exchange.peer} (call {call.number})'
            error = f"--strict: the delegation {what} was never made"
            error += ", or the policy stopped it." if self.blocks else "."
            if possible_cause:
                peer = possible_cause.exchange.peer
                error += (
                    f" {peer} was at work on call {possible_cause.number} at the time."
                    f" If {peer} made it, record again with {peer} calling around the tap, or passing traceparent on."
                )
            found.append(error)
        return found

    def _why_nothing_was_served(self, *, is_proxy: bool) -> str:
        if self.refused:
            return (
                f"the replay served nothing, and --offline refused {pluralize(self.refused, 'other request')}. "
                "If the client needs that traffic before it calls a peer, leave out --offline."
            )
        fix = (
            "Check that it obeys $HTTP_PROXY and $HTTPS_PROXY."
            if is_proxy
            else "Give it the tap's URL, which a wrapped command finds in $A2ATAP_URL_<NAME>."
        )
        return f"the replay served nothing, so the client probably went around the tap. {fix}"

    def replay_warnings(self) -> list[str]:
        """Returns a warning for each replay match that may have been wrong."""
        return [
            each
            for replayer in (self.replayer, *self.peer_replayers.values())
            if replayer
            for each in replayer.warnings
        ]

    def remarks(self) -> list[str]:
        """Returns warnings about doubtful matches, unused rules and leaked canaries. None affects the exit code."""
        rules, leaks = (self.rewriter.rules, self.rewriter.canaries.leaks) if self.rewriter else ([], [])
        found = self.replay_warnings()
        found += [f"this rule never fired: {one_line(rule.name, 200)}" for rule in rules if not rule.fired]
        if leaks:
            found.append(f"your agent took the bait of a hostile peer {pluralize(len(leaks), 'time')}.")
        return found

    def as_json(self) -> Object:
        return {
            "misses": [str(miss) for miss in self.misses],
            "complaints": self.complaints(),
            "unused": [call.number for call in self.replayer.unused()] if self.replayer else [],
            "fired": sum(rule.fired for rule in self.rewriter.rules) if self.rewriter else 0,
            "leaks": self.rewriter.canaries.leaks if self.rewriter else [],
        }
