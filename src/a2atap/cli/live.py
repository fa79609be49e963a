"""What the commands that run a tap have in common."""

from pathlib import Path
from typing import Annotated

import typer

Command = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[-- COMMAND...]",
        help="Run this once the tap is ready, with $A2ATAP_URL_<NAME> set for each peer, and end with it.",
    ),
]
Listen = Annotated[
    list[str] | None,
    typer.Option(
        "--listen",
        metavar="[NAME=][HOST:]PORT",
        help="The first port, or one peer's. 0 picks free ones. [default: 8700, or 0 with a command]",
    ),
]
ReadyFile = Annotated[
    Path | None,
    typer.Option("--ready-file", metavar="FILE", help="Write the tap's URLs here, as JSON, once it listens."),
]
Redact = Annotated[
    list[str] | None,
    typer.Option("--redact", metavar="RULE", help="Also keep this header, $.path or regex off the disk. Repeatable."),
]
SecretEnv = Annotated[
    list[str] | None,
    typer.Option("--secret-env", metavar="NAME", help="Also keep this variable's value off the disk. Repeatable."),
]
UpstreamCa = Annotated[
    Path | None, typer.Option("--upstream-ca", metavar="FILE", help="Also trust this authority (PEM) for peers.")
]
ClientCert = Annotated[
    Path | None, typer.Option("--client-cert", metavar="FILE", help="A certificate with its key (PEM), for mTLS.")
]
Insecure = Annotated[bool, typer.Option("--insecure", help="Don't verify peers' certificates.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Print no line for each delegation.")]
# For a2atap's own use: the pytest plugin steers a tap through its stdin.
Controlled = Annotated[bool, typer.Option("--controlled", hidden=True)]
