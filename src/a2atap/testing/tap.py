"""The value of the `a2atap` fixture. The tap runs in a child process, since a process can hold only one."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from a2atap.server.subprocess_tap import SubprocessTap
from a2atap.util.errors import BadInput, Unavailable
from a2atap.util.files import write_atomically

if TYPE_CHECKING:
    from a2atap.api import Traffic
    from a2atap.model.checks import Check


@dataclass(frozen=True)
class Options:
    """The keyword arguments of `@pytest.mark.a2atap`."""

    peers: Mapping[str, str] | None = None
    cassette: str | Path | None = None
    speed: float = 0
    ignore: Sequence[str] = ()
    strict: bool = False
    redact: Sequence[str] = ()
    secret_env: Sequence[str] = ()
    capture: Sequence[str] = ()
    mask: Sequence[str] = ()
    live: Sequence[str] = ()


def _as_iterable(values: str | Iterable[str]) -> Iterable[str]:
    return [values] if isinstance(values, str) else values


def _flags(flag: str, values: str | Iterable[str]) -> list[str]:
    return [f"{flag}={value}" for value in _as_iterable(values)]


class Tap:
    """A running tap that records or replays the cassette of one test."""

    def __init__(self, folder: Path, cassette: Path, peers: Mapping[str, str] | None, options: Options) -> None:
        """Records calls to `peers` if they are given, and otherwise replays `cassette`."""
        self.cassette, self.db, self.is_recording = cassette, folder / "a2atap.db", peers is not None
        self.test_passed = False
        self._new_cassette = folder / "cassette.jsonl"
        if peers is None:
            args = [
                "replay",
                str(cassette),
                "--mode=forward",
                f"--speed={options.speed}",
                *_flags("--ignore", options.ignore),
                *_flags("--live", options.live),
            ]
            if options.strict:
                args.append("--strict")
            # A replay skips variables that are unset, since CI often has no secrets.
            args += _flags(
                "--secret-env", (name for name in _as_iterable(options.secret_env) if os.getenv(name, "").strip())
            )
        else:
            args = ["record", f"--cassette={self._new_cassette}"]
            args += _flags("--forward", (f"{name}={url}" for name, url in peers.items()))
            args += _flags("--secret-env", options.secret_env) + _flags("--capture", options.capture)
        args += [*_flags("--redact", options.redact), *_flags("--mask", options.mask), f"--db={self.db}", "--listen=0"]
        self._tap = SubprocessTap(args, folder / "log")
        self.urls = self._tap.urls
        """The URL at which to call each peer, by name."""

    def rewrite(self, rule: str) -> None:
        """Adds a rule, written as for --rewrite, for the rest of the test. Raises BadInput if it is invalid."""
        self._tap.order(rewrite=rule)

    def query(self, selection: str) -> list[dict[str, Any]]:
        return self._traffic().query(selection)

    def check(self, *assertions: str, allow_empty: bool = False, peers: Iterable[str] = ()) -> "list[Check]":
        return self._traffic().check(*assertions, allow_empty=allow_empty, peers=peers)

    def expect(self, *assertions: str, allow_empty: bool = False, peers: Iterable[str] = ()) -> None:
        __tracebackhide__ = True
        self._traffic().expect(*assertions, allow_empty=allow_empty, peers=peers)

    def complaints(self, *, at_end: bool) -> str:
        """Returns the replay's misses so far as text, or an empty string.

        With `at_end`, it also reports that nothing was served or recorded, or that a strict replay left calls unused.
        """
        try:
            self._tap.order(check=at_end)
        except (BadInput, Unavailable) as error:
            return f"a2atap: {error}"
        if at_end and self.is_recording and not self.query("calls"):
            return (
                "a2atap: no A2A call came through the tap, so there is nothing to record. Use the URLs in a2atap.urls."
            )
        return ""

    def warnings(self) -> list[str]:
        """Returns a warning for each replay match so far that may have been wrong."""
        return list(self._tap.order(warnings=None))

    def close(self) -> str:
        """Stops the tap, and saves a new cassette if the test passed. Returns any errors from the test's teardown."""
        late_errors = self.complaints(at_end=False) if self.test_passed else ""
        code = self._tap.stop()
        print(self._tap.log.read_text(encoding="utf-8"), end="", file=sys.stderr)
        if self.test_passed and code:
            return late_errors or f"a2atap ended with exit code {code}."
        if self.test_passed and self.is_recording:
            write_atomically(self.cassette, [self._new_cassette.read_text(encoding="utf-8")], make_folder=True)
        return late_errors

    def _traffic(self) -> "Traffic":
        from a2atap.api import open_recording

        self._tap.order(save=True)
        return open_recording(self.db)
