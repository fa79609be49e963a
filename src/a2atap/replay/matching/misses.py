"""Says why a live call matches nothing, and what would make it match."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from enum import Enum, auto
from functools import cached_property
from itertools import islice

from a2atap.model.fingerprints import BLANK_MARK
from a2atap.protocol import operations as op
from a2atap.replay.matching.masks import narrowest_mask
from a2atap.replay.matching.normalize import canonical, without_delivery
from a2atap.util.differences import Difference, differences
from a2atap.util.values import Json, get_in

_MAX_COMPARED = 2000
_MAX_SHOWN = 8
_TASK_ID_OR_FILE = re.compile(r"\$(\.message)?\.(id|taskId|referenceTaskIds\[\d+\]|parts\[\d+\]\.raw)")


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
"""What two calls must share to match: the method, the address and the normalised content.

The two methods that send a message have one key, since each can answer for the other.
"""


class Delivery(Enum):
    """How a call asks for its result."""

    BLOCKING = auto()
    IMMEDIATE = auto()
    STREAM = auto()

    def can_answer(self, other: "Delivery") -> bool:
        return self is other or Delivery.STREAM in (self, other)


@dataclass(frozen=True)
class Candidate:
    """A live or recorded call, reduced to what matching compares."""

    method: str
    address: str
    content: Json
    full_content: Json
    """The content including what `--ignore` and `--mask` leave out, used to choose among calls with the same key."""
    context: str | None = None
    number: int = 0
    is_follow_up: bool = False
    """Whether the message continues a task. If so it is found through that task, and ignoring the id can't help."""
    unmasked: Json = None
    """With `--mask`, the content before it was masked."""

    @cached_property
    def key(self) -> Key:
        method = op.SEND if self.method in op.SENDS else self.method
        return method, self.address, canonical(self.content_for(Delivery.STREAM))

    @cached_property
    def delivery(self) -> Delivery:
        if self.method == op.SEND_STREAMING:
            return Delivery.STREAM
        is_immediate = self.method == op.SEND and get_in(self.content, "configuration", "returnImmediately") is True
        return Delivery.IMMEDIATE if is_immediate else Delivery.BLOCKING

    def content_for(self, other: Delivery) -> Json:
        """Returns the content to compare with another call's. `returnImmediately` means nothing to a stream."""
        is_streamed = self.method in op.SENDS and Delivery.STREAM in (self.delivery, other)
        return without_delivery(self.content) if is_streamed else self.content

    def differences_from(self, recorded: "Candidate") -> Iterator[Difference]:
        return differences(recorded.content_for(self.delivery), self.content_for(recorded.delivery))


def nearest(live: Candidate, recorded: Iterable[Candidate]) -> tuple[str, ...]:
    """Returns the details of a miss: the most similar recorded call, how the live one differs, and the fix."""
    words = canonical(live.content).split()

    def similarity_key(other: Candidate) -> tuple[bool, bool, int, bool, float]:
        found = len(list(islice(live.differences_from(other), _MAX_SHOWN)))
        similarity = SequenceMatcher(None, canonical(other.content).split(), words).quick_ratio()
        return found == 0, other.key[0] == live.key[0], -found, not other.is_follow_up, similarity

    best = max(islice(recorded, _MAX_COMPARED), key=similarity_key, default=None)
    if best is None:
        return ("Nothing like it was recorded. Record the cassette again, or use --on-miss record.",)
    lines = [f"The nearest recording is call {best.number} (- recorded, + live):"]
    for name, old, new in zip(("method", "address"), best.key, live.key, strict=False):
        if old != new:
            lines += [f"  {name}", f"    - {old}", f"    + {new}"]
    found = list(live.differences_from(best))
    lines += [f"  {line}" for difference in found[:_MAX_SHOWN] for line in difference.lines()]
    if any(BLANK_MARK in str(difference.old) for difference in found):
        lines.append("The recording has a secret there. If the live value is one too, name it with --secret-env.")
    if best.is_follow_up and any(difference.path == "$.message.taskId" for difference in found):
        return (*lines, "It continues a task. Send that task's first message, and use the task id from the reply.")
    if best.key[:2] != live.key[:2] or not (flags := flags_to_match(found)):
        return (*lines, "If you meant that, record the cassette again.")
    return (*lines, f"If you meant that, record the cassette again. If it changes every time, add: {flags}")


def flags_to_match(found: Sequence[Difference]) -> str:
    """Returns the flags that would leave out all of `found`: masks where they can, and `--ignore` for the rest."""
    pairs: list[tuple[str, str]] = []
    ignored: list[str] = []
    for difference in found:
        pair = difference.old, difference.new
        is_text = all(isinstance(side, str) for side in pair) and not _TASK_ID_OR_FILE.fullmatch(difference.path)
        if is_text and narrowest_mask([pair]):
            pairs.append(pair)
        else:
            ignored.append(difference.path)
        if len(ignored) > _MAX_SHOWN:
            return ""
    if (masks := narrowest_mask(pairs) if pairs else []) is None:  # it would take too many
        masks, ignored = [], [difference.path for difference in found]
    flags = [*(f"--mask {shlex.quote(mask)}" for mask in masks), *(f"--ignore {shlex.quote(path)}" for path in ignored)]
    return " ".join(flags) if len(ignored) <= _MAX_SHOWN else ""
