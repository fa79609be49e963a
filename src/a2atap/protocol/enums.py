"""The spellings of states and roles. Bodies have those of 1.0, and users may write any dialect's."""

from a2atap.model.states import read_state

ROLES = ("user", "agent")
STATE_SYNONYMS = {"cancelled": "canceled", "input_required": "input-required", "auth_required": "auth-required"}


def plain_name(spelling: str) -> str | None:
    """Returns the pre-1.0 name of a 1.0 state or role, such as `user` for ROLE_USER. None for any other string."""
    if spelling.startswith("TASK_STATE_"):
        return read_state(spelling)
    return spelling.removeprefix("ROLE_").lower() if spelling.startswith("ROLE_") else None


def same_enum(value: str, wanted: str) -> bool:
    """Whether `value` is a 1.0 state or role, and `wanted` another spelling of it."""
    if value.startswith("TASK_STATE_"):
        return read_state(value) == STATE_SYNONYMS.get(wanted, read_state(wanted))
    return value.startswith("ROLE_") and value == f"ROLE_{wanted.upper()}"
