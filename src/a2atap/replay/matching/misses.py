"""Says why a live call matches nothing, and what would make it match."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from itertools import islice

from a2atap.model.fingerprints import BLANK_MARK
from a2atap.replay.matching.normalize import canonical
from a2atap.util.differences import differences
from a2atap.util.values import Json

_MAX_COMPARED = 2000
_MAX_SHOWN = 8


@dataclass(frozen=True)
class Miss:
    """A live call that the cassette can't answer. `reason` completes a sentence that begins with the call."""

    peer: str
    method: str
    reason: str
    details: tuple[str, ...] = ()

    def __str__(self) -> str:
        return "\n  ".join([f"miss: {self.method} to {self.peer} {self.reason}", *self.details])


type Key = tuple[str, str, str]
"""What two calls must share to match: the method, the address and the normalised content."""


@dataclass(frozen=True)
class Candidate:
    """A live or recorded call, reduced to what matching compares."""

    method: str
    address: str
    content: Json
    full_content: Json
    """The content including what `--ignore` leaves out, used to choose among calls with the same key."""
    context: str | None = None
    number: int = 0
    is_follow_up: bool = False
    """Whether the message continues a task. If so it is found through that task, and ignoring the id can't help."""

    @cached_property
    def key(self) -> Key:
        return self.method, self.address, canonical(self.content)


def nearest(live: Candidate, recorded: Iterable[Candidate]) -> tuple[str, ...]:
    """Returns the details of a miss: the most similar recorded call, how the live one differs, and the fix."""
    words = canonical(live.content).split()

    def similarity_key(other: Candidate) -> tuple[bool, bool, int, bool, float]:
        found = len(list(islice(differences(other.content, live.content), _MAX_SHOWN)))
        similarity = SequenceMatcher(None, canonical(other.content).split(), words).quick_ratio()
        return found == 0, other.method == live.method, -found, not other.is_follow_up, similarity

    best = max(islice(recorded, _MAX_COMPARED), key=similarity_key, default=None)
    if best is None:
        return ("Nothing like it was recorded. Record the cassette again, or use --on-miss record.",)
    lines = [f"The nearest recording is call {best.number} (- recorded, + live):"]
    for name in ("method", "address"):
        if getattr(best, name) != getattr(live, name):
            lines += [f"  {name}", f"    - {getattr(best, name)}", f"    + {getattr(live, name)}"]
    found = list(differences(best.content, live.content))
    lines += [f"  {line}" for difference in found[:_MAX_SHOWN] for line in difference.lines()]
    if any(BLANK_MARK in str(difference.old) for difference in found):
        lines.append("The recording has a secret there. If the live value is one too, name it with --secret-env.")
    if best.is_follow_up and any(difference.path == "$.message.taskId" for difference in found):
        return (*lines, "It continues a task. Send that task's first message, and use the task id from the reply.")
    if (best.method, best.address) != (live.method, live.address) or not 0 < len(found) <= _MAX_SHOWN:
        return (*lines, "If that is meant, record the cassette again.")
    flags = " ".join(f"--ignore {shlex.quote(difference.path)}" for difference in found)
    return (*lines, f"If that is meant, record the cassette again. If it changes every time, add: {flags}")
