"""What the graph and the sequence have in common: how they keep up with a run, and how they name its parties."""

import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from math import inf

from a2atap.model.states import Phase, phase
from a2atap.query.rows import Row
from a2atap.query.sources import HTTP_CALLS
from a2atap.store.read.feed import Feed
from a2atap.store.read.recording import Recording
from a2atap.viewmodel.captured.phrases import is_optional_mcp_request
from a2atap.viewmodel.captured.summaries import callee_of, server_of
from a2atap.viewmodel.status.failures import captured_failure

CLIENT, UNKNOWN = "client", "unknown caller"


class Summary[Fact](ABC):
    def __init__(self, *feeds: Feed[Fact]) -> None:
        self._feeds = feeds
        self._is_final = False

    @property
    def is_complete(self) -> bool:
        """Whether the last `update` read all that there was."""
        return not any(feed.is_behind for feed in self._feeds)

    def update(self, recording: Recording, seconds: float = inf) -> None:
        """Read what is new, and stop after about `seconds`. Each `recording` must be a later snapshot of one run."""
        deadline, feeds = time.monotonic() + seconds, () if self._is_final else self._feeds
        while feeds:
            for feed in feeds:
                self._apply(*feed.advance(recording))
            feeds = tuple(feed for feed in feeds if feed.is_behind and time.monotonic() < deadline)
        self._is_final = self.is_complete and not any(run.is_live for run in recording.runs)

    @abstractmethod
    def _apply(self, removed: list[Fact], added: list[Fact]) -> None: ...


class CallerNames:
    """Names callers in a diagram. The names for the client and an unknown caller never clash with a peer's."""

    def __init__(self, recording: Recording, peers: set[str] | None = None) -> None:
        """`peers` saves a search of the calls for the peers' names."""
        self._recording = recording
        self._peers = {name for run in recording.runs for name in recording.peer_names(run)} if peers is None else peers
        self.client, self.unknown = self._unused(CLIENT), self._unused(UNKNOWN)

    def of(self, row: Row) -> str:
        """Return the name of the caller of a call or a delegation."""
        caller = row.content("caller")
        return self.named(caller.value, bool(caller.alternatives))

    def of_each(self, rows: Sequence[Row]) -> list[str]:
        """Does the same as `of`, without reading all of the run's delegations."""
        return [self.named(*caller) for caller in callers_of(self._recording, rows)]

    def named(self, caller: str | None, is_unknown: bool) -> str:
        return self.unknown if is_unknown else caller or self.client

    def callee(self, row: Row) -> str:
        """Return the name of whom a row asked."""
        return self.served_by(callee_of(row), server_of(row))

    def served_by(self, name: str, server: str) -> str:
        """A model never shares its name with a peer or a caller."""
        while name != server and name in (*self._peers, self.client, self.unknown):
            name += "'"
        return name

    def _unused(self, name: str) -> str:
        return self._unused(f"{name}'") if name in self._peers else name


def callers_of(recording: Recording, rows: Sequence[Row]) -> list[tuple[str | None, bool]]:
    """Return the peer that made each row, if any, and whether the tap could not tell."""
    return list(zip((row.columns.get("caller") for row in rows), recording.have_unknown_callers(rows), strict=True))


def is_over(delegation: Row) -> bool:
    """Return whether no later turn can reopen the delegation."""
    return delegation.ended is not None and (not delegation["task_id"] or phase(delegation["state"]) is Phase.TERMINAL)


def are_drawn(recording: Recording, calls: Sequence[Row]) -> list[bool]:
    """Return whether each captured call of one source is worth drawing. MCP's setup is, only if it failed."""
    if calls[0].source is not HTTP_CALLS:
        return [True] * len(calls)
    return [
        not is_mcp or (bool(captured_failure(call)) and not is_optional_mcp_request(recording.exchange(call)))
        for call, is_mcp in zip(calls, recording.are_mcp(calls), strict=True)
    ]
