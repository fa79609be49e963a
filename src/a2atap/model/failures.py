"""Decides whether a call failed. The recorder's totals, the views and lint all go by this."""

from a2atap.model.traffic import EndReason

UNREADABLE = "unreadable reply"


def failure_name(error: str | None, ended: str, *, has_event: bool, is_unreadable: bool) -> str | None:
    """Returns the call's error, or how it broke off, or UNREADABLE. Returns None if it did not fail."""
    # Clients close a stream once they have what they need, so that is a failure only before the first event.
    left_normally = ended == EndReason.CLIENT_CLOSED and has_event
    bad_ending = None if left_normally or ended in (EndReason.OK, EndReason.OPEN) else ended
    return error or bad_ending or (UNREADABLE if is_unreadable else None)
