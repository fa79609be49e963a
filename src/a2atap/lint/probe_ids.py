"""`probe` starts ids with these prefixes, so the rules can tell from the traffic alone which answer is correct."""

PROBE_PREFIX = "a2atapProbe"
NO_SUCH_TASK = f"{PROBE_PREFIX}-no-such-task"
PRIVATE_WEBHOOK = f"{PROBE_PREFIX}-private"
