"""The A2A task states, their phases, and their spellings in each version of the protocol."""

from enum import Enum, auto

from a2atap.util.values import Json


class Phase(Enum):
    ACTIVE = auto()
    INTERRUPTED = auto()
    TERMINAL = auto()


# In the order of the proto's enum, which starts at 1.
STATES = {
    "submitted": Phase.ACTIVE,
    "working": Phase.ACTIVE,
    "completed": Phase.TERMINAL,
    "failed": Phase.TERMINAL,
    "canceled": Phase.TERMINAL,
    "input-required": Phase.INTERRUPTED,
    "rejected": Phase.TERMINAL,
    "auth-required": Phase.INTERRUPTED,
}
BAD_STATES = ("failed", "rejected")
UNSPECIFIED = "TASK_STATE_UNSPECIFIED"


def proto_name(state: str) -> str:
    """Returns the 1.0 spelling of a state. An unknown state is returned unchanged."""
    return "TASK_STATE_" + state.upper().replace("-", "_") if state in STATES else state


_SPELLINGS: dict[str | int, str | None] = {
    **{proto_name(state): state for state in STATES},
    **dict(enumerate(STATES, start=1)),
    "TASK_STATE_CANCELLED": "canceled",
    **dict.fromkeys((UNSPECIFIED, "unknown", "", 0)),
}


def read_state(spelling: Json) -> str | None:
    """Returns the plain name of a state, given any dialect's spelling. An unknown state is kept as it was sent."""
    if type(spelling) not in (str, int):
        return None
    return _SPELLINGS.get(spelling, str(spelling))


def phase(state: str | None) -> Phase:
    return STATES.get(state or "", Phase.ACTIVE)
