"""The --isolate flag of `record`, `replay` and `chaos`."""

from typing import Annotated

import typer

Isolate = Annotated[
    bool,
    typer.Option(
        "--isolate",
        help="Run the command in a network namespace from which only the tap is reachable. The loopback ports of "
        "named or recorded peers lead to the tap, which catches clients that ignore proxies. Linux only.",
    ),
]
