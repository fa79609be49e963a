"""Says how a captured request differs from the nearest recording."""

from collections.abc import Mapping

from a2atap.replay.captured.calls import CapturedCall
from a2atap.replay.captured.content import RequestContent
from a2atap.replay.captured.id_pairs import IdPairs
from a2atap.replay.matching.normalize import RequestNormalizer
from a2atap.util.differences import differences


def explain(
    live: RequestContent, recorded: Mapping[CapturedCall, RequestContent], ids: IdPairs, normalizer: RequestNormalizer
) -> tuple[str, ...]:
    """Returns the details of a miss: the nearest recorded call, how the live one differs, and the fix."""
    found = {call: list(differences(content.body, live.body)) for call, content in recorded.items()}
    if not found:
        return ("Nothing like it was recorded. Record the cassette again, or use --on-miss record.",)
    best = min(found, key=lambda call: len(found[call]))
    lines = [f"  {line}" for difference in found[best][:8] for line in difference.lines()]
    return (f"The nearest recording is {best} (- recorded, + live):", *lines)
