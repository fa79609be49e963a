"""A run, which lasts from one start of the tap until it stops, and the run's settings."""

from dataclasses import dataclass

from a2atap.model.traffic import CallKind, Peer
from a2atap.util.text import pluralize

REDACTION_VERSION = 3
"""The version of the built-in redaction rules.

Version 1 also hid a message's `?code=LIS`, and any cookie that a message repeated. Version 2 kept most keys in
the paths of webhook URLs.
"""


@dataclass(frozen=True)
class RunConfig:
    kind: str
    """The command that made the run."""
    peers: tuple[Peer, ...] = ()
    redact: tuple[str, ...] = ()
    secret_env: tuple[str, ...] = ()
    """The names of the variables whose values are secrets."""
    mode: str = "forward"
    """How clients reach the tap: at a listener for each peer ("forward"), or as their "proxy"."""
    redaction_version: int = REDACTION_VERSION
    capture: tuple[CallKind, ...] = ()
    """The kinds of call that are stored besides A2A."""
    masks: tuple[str, ...] = ()
    """The values of --mask: stretches of text that don't count in matching."""


@dataclass(frozen=True)
class Run:
    number: int
    setup: RunConfig
    at: float
    ended_at: float | None
    is_live: bool
    lost: int
    salt: bytes

    @property
    def status(self) -> str:
        if self.lost:
            return "incomplete"
        if self.ended_at is None:
            return "recording" if self.is_live else "interrupted"
        return "finished"

    @property
    def flaw(self) -> str | None:
        """Why the run is incomplete, so that no check can pass on it, or None if it isn't."""
        if self.status not in ("incomplete", "interrupted"):
            return None
        cause = f"lost {pluralize(self.lost, 'call')}" if self.lost else "was cut off, and may have lost calls"
        return f"run {self.number} {cause}"

    @property
    def warning(self) -> str | None:
        """What to say beside output that comes from an incomplete run."""
        return self.flaw and f"{self.flaw}, so this may not be all."
