"""The three parts into which a delegation's duration is split."""

from a2atap.analysis.timing import LAG, PEER, WAITING

SHARES = {
    PEER: ("peer_time", "own work"),
    WAITING: ("waiting_time", "waiting on others"),
    LAG: ("lag", "caller's lag"),
}
"""For each part, the delegation field that holds its time, and its label."""
