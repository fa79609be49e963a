"""Plays a plan against the live peers, as one recorded run."""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from a2atap.client.a2a_client import A2AClient
from a2atap.client.output_masker import OutputMasker
from a2atap.client.recorded_client import RecordedClient
from a2atap.util.errors import CheckFailed, Unavailable
from a2atap.verify.conversations import Conversation
from a2atap.verify.live_peer import LivePeer
from a2atap.verify.plan import Plan
from a2atap.verify.player import LiveTurn, Player


@dataclass(frozen=True)
class Attempt:
    """One conversation in one trial."""

    turns: list[LiveTurn]
    duration: float


@dataclass
class PlayedRun:
    number: int
    mask: OutputMasker
    trials: list[dict[Conversation, Attempt]] = field(default_factory=list)
    unreachable: dict[str, str] = field(default_factory=dict)
    """Why a peer could not be reached, by its name. Nothing more was sent to it from then on."""
    uncallable: dict[str, str] = field(default_factory=dict)
    """Why none of a peer's interfaces may be called."""
    without_card: dict[str, str] = field(default_factory=dict)
    """What a peer gave in place of its card."""


async def play(plan: Plan, caller: A2AClient, db: Path, on_progress: Callable[[int, str], None]) -> PlayedRun:
    """Sends the conversations one at a time. `on_progress` gets how many are done, and the name of the next."""
    (first, address), *others = plan.addresses.items()
    with closing(RecordedClient(plan.setup, address, caller, db, first, others=dict(others))) as client:
        run = PlayedRun(client.run, client.mask)
        peers = {name: peer for name in plan.addresses if (peer := await _meet(plan, client.for_peer(name), run))}
        for trial in range(plan.options.trials):
            run.trials.append(attempts := {})
            for done, conversation in enumerate(plan.to_send, start=trial * len(plan.to_send)):
                if conversation.peer not in peers:
                    continue
                on_progress(done, conversation.name)
                began, turns = time.monotonic(), await Player(peers[conversation.peer], conversation).play()
                attempts[conversation] = Attempt(turns, time.monotonic() - began)
                if (last := turns[-1]).is_unreachable:
                    run.unreachable[conversation.peer] = f"cannot reach {last.target.url}: {last.trouble}."
                    del peers[conversation.peer]
    return run


async def _meet(plan: Plan, client: RecordedClient, run: PlayedRun) -> LivePeer | None:
    """Fetches a peer's card. Returns None, and notes the reason in `run`, if no message can be sent to the peer."""
    name = client.peer
    try:
        search = await client.find_card()
        if search.outcomes[-1].is_unanswered:
            raise Unavailable(f"cannot reach it: {search.why_none}.")
        if search.card is None:
            run.without_card[name] = search.why_none
        peer = LivePeer(plan.peers[name], client, search.card, plan.options.allowed)
        for conversation in plan.to_send:
            if conversation.peer == name:
                peer.target_for(conversation.turns[0].call)
    except Unavailable as error:
        run.unreachable[name] = str(error)
    except CheckFailed as error:
        run.uncallable[name] = str(error)
    else:
        return peer
    return None
