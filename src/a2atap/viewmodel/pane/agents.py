"""The detail of a node in the agent graph: a peer, a model or another server, or a caller such as the client."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from a2atap.lint.fetched_card import FetchedCard
from a2atap.query.rows import Row
from a2atap.query.sources import CALLS, CAPTURED_SOURCES, CARDS, DELEGATIONS
from a2atap.store.read.recording import Recording
from a2atap.util.errors import BadInput
from a2atap.util.text import one_line
from a2atap.viewmodel.captured.summaries import in_time_order
from a2atap.viewmodel.cards import describe_card
from a2atap.viewmodel.detail.details import Detail, caller_detail, peer_detail, server_detail
from a2atap.viewmodel.diagrams.summary import CallerNames
from a2atap.viewmodel.pane.content import CardBlock, Entry, call_entries, captured_entries
from a2atap.viewmodel.pane.summary import Summary
from a2atap.viewmodel.peer_labels import PeerLabels

AGENT_PREFIX = "agent:"


class Agent:
    def __init__(self, recording: Recording, name: str) -> None:
        """`recording` is opened on one run."""
        self.name = name
        self._recording = recording
        self._run = recording.runs[0]
        self._names = CallerNames(recording)
        self._is_peer = name in recording.peer_names(self._run)

    def summary(self) -> Summary:
        url = next((peer.url for peer in self._run.setup.peers if peer.name == self.name), None)
        if url is None and self._card:  # a forward proxy's peers are not declared
            url = self._recording.numbered(CALLS, [self._card.columns["_call"]])[0]["url"]
        return Summary("agent", self._run.number, self._detail(), self._run.is_live, url=url)

    def content(self) -> Iterator[Entry]:
        if self._card and isinstance(body := self._card["body"], dict):
            yield Entry("card", CardBlock(describe_card(FetchedCard(body))))
        if self._is_peer:
            yield from call_entries(self._recording.rows(CALLS, peer=self.name, delegation=None))
        yield from captured_entries(self._recording, self._served)

    def _detail(self) -> Detail:
        recording, names = self._recording, self._names
        meanings = {
            names.client: "whoever made the calls that came from no peer",
            names.unknown: "the client or a peer that was at work: the tap could not tell which",
        }
        if self.name in meanings:
            sent = sum(names.of(row) == self.name for row in recording.rows(DELEGATIONS, caller=None))
            return caller_detail(self.name, meanings[self.name], sent)
        if self._served:
            return server_detail(self.name, self._served)
        if not (self._is_peer or recording.count(DELEGATIONS, caller=self.name)):
            raise BadInput(f"run {self._run.number} has no agent named {one_line(self.name)}.")
        received = recording.count(DELEGATIONS, peer=self.name)
        detail = peer_detail(PeerLabels.of(recording).full(self.name), self._card, received)
        # The content has the whole card.
        return replace(detail, facts=tuple(fact for fact in detail.facts if fact.name in ("card", "received")))

    @cached_property
    def _card(self) -> Row | None:
        return max(self._recording.rows(CARDS, peer=self.name), key=lambda card: card.number, default=None)

    @cached_property
    def _served(self) -> list[Row]:
        if self._is_peer and next(self._recording.rows(CALLS, peer=self.name), None):
            return []
        calls = in_time_order(self._recording, CAPTURED_SOURCES)
        return [call for call in calls if self._names.callee(call) == self.name]
