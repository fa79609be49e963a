"""Answers live calls from a cassette, and keeps the score."""

import os
from collections.abc import Container, Iterable

from a2atap.model.beats import Response
from a2atap.model.cassettes import Cassette
from a2atap.model.runs import Setup
from a2atap.model.traffic import Request
from a2atap.replay.addresses import Addresses
from a2atap.replay.essence import Essence
from a2atap.replay.misses import Miss
from a2atap.replay.script import Script, Take
from a2atap.replay.understudy import Direction, Understudy
from a2atap.wire import operations as op
from a2atap.wire.redaction.redactor import Redactor
from a2atap.wire.redaction.rules import Rules, secrets_in_environment
from a2atap.wire.requests import Invocation, decode_request, path_and_query


def replay_setup(cassette: Cassette, redact: Iterable[str] = (), secret_env: Iterable[str] = ()) -> Setup:
    """The cassette's own rules apply. A variable that it names need not be set here: CI often has no secrets."""
    recorded = cassette.setup
    names = [*(name for name in recorded.secret_env if os.environ.get(name, "").strip()), *secret_env]
    return Setup("replay", recorded.peers, (*recorded.redact, *redact), tuple(dict.fromkeys(names)), recorded.mode)


class Replayer:
    def __init__(
        self, cassette: Cassette, setup: Setup, *, speed: float = 0, ignore: Iterable[str] = (), strict: bool = False
    ) -> None:
        self._script = script = Script(cassette)
        self._is_strict = strict
        direction = Direction(script, Addresses(script), Essence(ignore), speed, strict)
        self._redactor = Redactor(Rules.parse(setup.redact), None, secrets_in_environment(setup.secret_env))
        self._understudies = {peer.name: Understudy(peer.name, direction) for peer in cassette.setup.peers}
        for take in script.takes:
            self._understudies[take.exchange.peer].learn(take)
        self.cards = [(take.exchange.peer, card) for take, card in script.cards()]
        for _, card in self.cards:
            self._redactor.learn_card(card)
        self._has_only_cards = all(take.invocation.method == op.GET_CARD for take in script.takes)
        self.served = 0
        """Card fetches aside, unless the cassette has nothing else."""

    def answer(self, peer: str, request: Request, sent: Invocation | None, tenants: Container[str]) -> Response | Miss:
        """`sent` is None for a request that is not A2A."""
        redacted = self._redactor.request(request)
        self._redactor.vault.take_learnt()
        if sent is None or peer not in self._understudies:
            return Miss(peer, f"{request.verb} {path_and_query(redacted.url)[0]}", "is no A2A call that was recorded.")
        is_unchanged = (redacted.body, redacted.url) == (request.body, request.url)
        live = sent if is_unchanged else decode_request(redacted, tenants)
        answer = self._understudies[peer].answer(redacted, live, as_sent=sent)
        self.served += not isinstance(answer, Miss) and (sent.method != op.GET_CARD or self._has_only_cards)
        return answer

    def unused(self) -> list[Take]:
        """The delegations that the live client never made, if it had to."""
        openings = filter(None, (story.opening for story in self._script.stories if self._is_strict))
        return [take for take in openings if take not in self._understudies[take.exchange.peer].used]
