"""Counts a peer's calls and measures their latency, without loading any."""

import sqlite3
from typing import NamedTuple

from a2atap.model.runs import Run

_COUNTS = """
    SELECT count(*), total(error IS NOT NULL OR ended IN ('peer-closed', 'unreachable')) FROM calls
    WHERE run = ? AND peer = ?
"""
_LATENCIES = "SELECT first_event_at - at FROM calls WHERE run = ? AND peer = ? AND first_event_at ORDER BY 1"


class PeerFacts(NamedTuple):
    name: str
    url: str
    agent: str | None
    calls: int
    failed: int
    median: float | None
    slowest: float | None


def facts_of_peer(db: sqlite3.Connection, run: Run, name: str, agent: str | None) -> PeerFacts:
    urls, key = {peer.name: peer.url for peer in run.setup.peers}, (run.number, name)
    calls, failed = db.execute(_COUNTS, key).fetchone()
    times = [seconds for (seconds,) in db.execute(_LATENCIES, key)]
    latency = (times[len(times) // 2], times[-1]) if times else (None, None)
    return PeerFacts(name, urls.get(name, ""), agent, calls, int(failed), *latency)
