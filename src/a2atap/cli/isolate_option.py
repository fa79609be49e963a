"""The --isolate flag of `record`, `replay` and `chaos`."""

from typing import Annotated

import typer

Isolate = Annotated[
    bool,
    typer.Option(
        "--isolate",
        help="Run the command in a network namespace from which only the tap is reachable. Calls to the loopback "
        "port of a named or recorded peer go to the tap, even if the client ignores proxies. Linux only.",
    ),
]
