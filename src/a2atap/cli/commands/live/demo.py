"""`a2atap demo`."""

from importlib.util import find_spec

from a2atap.cli import tap_options
from a2atap.cli.options import DEFAULT_DB, Db
from a2atap.util.errors import BadInput


def demo(
    db: Db = DEFAULT_DB, tui: tap_options.Tui = False, web: tap_options.Web = False, no_open: tap_options.NoOpen = False
) -> None:
    """Try a2atap on a small network of example agents.

    Records an agent with its peers and its scripted model, checks the run and replays it offline. Needs no API key
    or internet connection.
    """
    if not all(map(find_spec, ("a2a", "sse_starlette"))) or not find_spec("a2a.helpers"):
        from a2atap.protocol.grpc.protos import SDK_EXTRA_CURE

        raise BadInput(f"the demo's agents run on a2a-sdk 1.x, which is not installed.\n{SDK_EXTRA_CURE}")
    from a2atap.demo.tour import tour

    viewer_flags = {"--tui": tui, "--web": web, "--no-open": no_open and web}
    tour(db, [flag for flag, is_given in viewer_flags.items() if is_given])
