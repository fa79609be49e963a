"""Keeps the garbage collector from slowing a command's start.

Imports make many objects that are never freed, and by default the collector would scan them again and again.
"""

import atexit
import gc

_USUAL_THRESHOLDS = gc.get_threshold()
_OBJECTS_OF_A_START = 300_000


def begin_startup() -> None:
    """Makes collections rare. They don't stop, so memory stays bounded in a command that never ends its start-up."""
    gc.set_threshold(_OBJECTS_OF_A_START)


def end_startup() -> None:
    """Collects as usual from now on, but only among new objects. Call it before long work, after its imports."""
    gc.freeze()
    gc.set_threshold(*_USUAL_THRESHOLDS)


def collect_at_exit() -> None:
    """Lets Python's last collection see every object. Only that flushes a file which a user's module has left open."""
    atexit.register(gc.unfreeze)
