"""`a2atap faults`."""

import json

from a2atap.cli.options import AsJson
from a2atap.model.action_catalog import catalogue


def faults(as_json: AsJson = False) -> None:
    """List the faults and other actions for --rewrite and --fault."""
    lines = catalogue()
    if as_json:
        print(json.dumps([{"action": action, "effect": effect} for action, effect in lines.items()], indent=2))
    else:
        print("\n".join(f"{action:<23}{effect}" for action, effect in lines.items()))
