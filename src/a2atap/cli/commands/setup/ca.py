"""`a2atap ca`."""

import json
import shlex
import sys
from typing import Annotated

import typer

from a2atap.cli.options import AsJson
from a2atap.util.errors import BadInput


def ca(
    proxy: Annotated[
        str, typer.Option(metavar="URL", help="The URL at which the forward proxy will listen.")
    ] = "http://127.0.0.1:8700",
    env: Annotated[
        bool, typer.Option("--env", help='Print only the variables, for use as eval "$(a2atap ca --env)".')
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Print the CA certificate and variables for the forward proxy.

    Shows the path of a2atap's CA certificate, and the environment variables that make a program use the forward
    proxy and trust that certificate.
    """
    from a2atap.server.ca import CertificateAuthority
    from a2atap.server.environment import for_proxy
    from a2atap.util.urls import Origin

    if (origin := Origin.of(proxy)) is None or origin.scheme != "http":
        raise BadInput("--proxy takes the tap's URL, as in http://127.0.0.1:8700.")
    path = CertificateAuthority.open().path
    variables = for_proxy(proxy, path)
    if as_json:
        print(json.dumps({"ca": str(path), "env": variables}, indent=2))
        return
    if not env:
        print(path, flush=True)
        print("\nWith `a2atap record` running, set these in your agent's shell:\n", file=sys.stderr, flush=True)
    print("\n".join(f"export {name}={shlex.quote(value)}" for name, value in variables.items()))
