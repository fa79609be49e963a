"""What every endpoint has to work with: the page's configuration, the recording, and the tap if there is one."""

from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import cast

from a2atap.server.config import WebConfig
from a2atap.store.read.recording import Recording
from a2atap.store.read.recording_file import RecordingFile
from a2atap.store.read.snapshot import RunChoice
from a2atap.util.errors import Unavailable
from a2atap.util.values import Object
from a2atap.web.parent_tap import ParentTap


@dataclass(frozen=True)
class WebContext:
    config: WebConfig
    tap: ParentTap | None = None
    """The tap that started this server with --web."""
    on_shutdown: AsyncExitStack = field(default_factory=AsyncExitStack)
    """Closes whatever is put on it when the server stops."""
    _state: dict[object, object] = field(default_factory=dict)

    @cached_property
    def file(self) -> RecordingFile:
        self.on_shutdown.callback((file := RecordingFile(self.config.db)).close)
        return file

    def recording(self, run: RunChoice) -> Recording:
        """Opens a snapshot of the recording. It can be used only on the thread that opened it."""
        return self.file.open(run)

    def tap_status(self) -> Object | None:
        """Returns the running tap's `run`, `peers`, `proxy` and `ca`, or None if there is none, or it has ended."""
        with suppress(Unavailable):
            return self.tap.order(status=None) if self.tap else None
        return None

    def state[T](self, create: Callable[["WebContext"], T]) -> T:
        """Returns the server's one result of `create`, which keeps state between requests."""
        if create not in self._state:
            self._state.setdefault(create, create(self))
        return cast(T, self._state[create])
