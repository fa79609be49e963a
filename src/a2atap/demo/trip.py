"""The command that the demo wraps. `python -m a2atap.demo.trip PORT` starts the planner there, and asks for a trip."""

import asyncio
import os
import sys
from contextlib import suppress

from a2atap.demo.client import connect, stream
from a2atap.demo.processes import agents


async def _ask(url: str) -> str:
    async with connect(url, streaming=True) as client:
        return await stream(client, "Plan three nights in Lisbon from 3 May")


def main(port: int, *, directly: bool = False) -> int:
    """Start the planner and ask for a trip. A replay calls it `directly`, so that the planner itself runs."""
    with agents({"planner": port}):
        plan = asyncio.run(_ask(f"http://127.0.0.1:{port}" if directly else os.environ["A2ATAP_URL_PLANNER"]))
    print(f"The planner says: {plan}")
    return 0 if plan else 1


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        sys.exit(main(int(sys.argv[1]), directly="--directly" in sys.argv))
    sys.exit(130)
