"""A recording proxy and traffic inspector for the A2A (Agent2Agent) protocol.

What `__all__` lists is the public Python API. It is loaded on first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from a2atap.api import Traffic, open_cassette, open_recording
    from a2atap.model.checks import Check, CheckWarning, Evidence, Status
    from a2atap.util.errors import BadInput, TapError, Unavailable

__all__ = [
    "BadInput",
    "Check",
    "CheckWarning",
    "Evidence",
    "Status",
    "TapError",
    "Traffic",
    "Unavailable",
    "open_cassette",
    "open_recording",
]

if not TYPE_CHECKING:  # or a type checker would let any misspelt name through

    def __getattr__(name: str) -> object:
        for home in ("util.errors", "model.checks", "api") if name in __all__ else ():
            if hasattr(module := import_module(f"a2atap.{home}"), name):
                return getattr(module, name)
        raise AttributeError(f"module 'a2atap' has no attribute {name!r}")
