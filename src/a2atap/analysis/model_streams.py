"""Tells whether a model had finished its answer when a stream was closed. Clients close one as soon as it has."""

import re
from collections.abc import Sequence

from a2atap.model.traffic import EndReason, Frame, FrameKind

# A model's own words can't match: in a JSON string, their quotes and line breaks are escaped.
_FINISHED = re.compile(
    rb'(?m)^data: ?\[DONE\]|"(?:finish_reason|finishReason|stop_reason|stopReason)": ?"|"done": ?true'
    rb'|"type": ?"response\.(?:completed|incomplete|failed)"'
)
_LAST_FRAMES = 8


def is_whole_reply(frames: Sequence[Frame], ended: EndReason) -> bool:
    """Whether the frames hold all of a model's answer, so that its text and its count of output tokens are final."""
    if any(frame.form is FrameKind.TRUNCATED for frame in frames):
        return False
    return ended is EndReason.OK or any(_FINISHED.search(frame.data) for frame in frames[-_LAST_FRAMES:])
