"""The value of the `a2atap` fixture. The tap runs in a child process, since a process can hold only one."""

import os
import sys
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from a2atap.cassette.moving import find_moves, has_peer, moved
from a2atap.cassette.reader import read_cassette
from a2atap.model.cassettes import Cassette
from a2atap.server import environment
from a2atap.server.config import parse_peers, url_variable
from a2atap.server.subprocess_tap import SubprocessTap
from a2atap.testing.bypass import BypassCheck, uncaptured_warning
from a2atap.testing.options import Options, kinds_named
from a2atap.testing.worker import Worker
from a2atap.util.errors import BadInput, Unavailable
from a2atap.util.files import write_atomically
from a2atap.util.urls import Origin

if TYPE_CHECKING:
    from a2atap.api import Traffic
    from a2atap.model.checks import Check

__all__ = ["Options", "Tap"]


_MISS_FIXES_IN_PYTEST = (
    "under pytest, record again with --a2atap-record=all. For --mask and --ignore, give the marker mask= and ignore=."
)


def _flags(flag: str, values: Iterable[str]) -> list[str]:
    return [f"{flag}={value}" for value in values]


def _environment_now() -> frozenset[tuple[str, str]]:
    return frozenset(each for each in os.environ.items() if each[0] != "PYTEST_CURRENT_TEST")


@lru_cache(1)
def _proxy_variables(url: str, ca: str, _environment: frozenset[tuple[str, str]]) -> dict[str, str]:
    """Gathering root certificates is slow, and gives the same result for as long as the environment is the same."""
    return environment.for_proxy(url, Path(ca))


def _check_captured_kinds(cassette: Cassette, options: Options) -> None:
    if missing := kinds_named(options.capture) - kinds_named(options.live) - set(cassette.setup.capture):
        raise BadInput(
            f"{cassette.name} was recorded without capture={min(missing).value!r}, so those calls would go to a real "
            "server.\nRecord it again: delete it, or pass --a2atap-record=all."
        )


class Tap:
    """A running tap that records or replays the cassette of one test."""

    def __init__(
        self,
        folder: Path,
        cassette: Path,
        peers: Mapping[str, str] | None,
        options: Options,
        worker: Worker | None = None,
    ) -> None:
        """Replays `cassette` if `peers` is None. Otherwise it records them or, if there are none, whoever is called."""
        self.cassette, self.db, self.is_recording = cassette, folder / "a2atap.db", peers is not None
        self.test_passed = False
        self._new_cassette = folder / "cassette.jsonl"
        replayed = None if self.is_recording else read_cassette(cassette)
        if replayed:
            _check_captured_kinds(replayed, options)
        options = options.added_to(worker.project_options) if worker else options
        # A replay skips variables that are unset, since CI often has no secrets.
        secret_env = [name for name in options.secret_env if self.is_recording or os.getenv(name, "").strip()]
        redaction = _flags("--redact", options.redact) + _flags("--secret-env", secret_env)

        # Listeners see only the calls to their peers. Any other call, such as a model's, needs the proxy.
        if replayed:
            has_proxy = replayed.setup.mode == "proxy" or bool(replayed.setup.capture)
            args = self._replay_args(options, has_proxy=has_proxy)
            if has_proxy and not options.peers:  # the project names all its peers, and a cassette may have only some
                named = [peer for peer in parse_peers(options.name, "--name") if has_peer(replayed, peer.name)]
                args += _flags("--name", (f"{peer.name}={peer.url}" for peer in named))
                replayed = moved(replayed, find_moves(replayed, named))
        else:
            has_proxy = not peers or bool(options.capture)
            args = self._record_args(peers or {}, options, has_proxy=has_proxy)
        args += [*redaction, *_flags("--mask", options.mask), f"--db={self.db}", "--no-config"]
        if has_proxy:
            args += _flags("--ignore-host", options.ignore_host)
        elif worker:
            worker.pass_traffic()
        args.append(f"--listen={worker.take_proxy_port(redaction) if worker and has_proxy else 0}")
        self._tap = (worker.start_tap if worker else SubprocessTap)(args, folder / "log")
        self.urls = self._tap.urls
        """The URL at which to call each peer, by name. It is empty while recording without `peers`."""
        self._origins = {Origin.of(url) for url in (*self.urls.values(), self._tap.proxy) if url}
        self.bypass_check = BypassCheck(options, replayed, self._is_ours, has_proxy=has_proxy)

    def _replay_args(self, options: Options, *, has_proxy: bool) -> list[str]:
        args = ["replay", str(self.cassette), f"--speed={options.speed}"]
        args += ["--mode=proxy", "--with-listeners"] if has_proxy else ["--mode=forward"]
        args += _flags("--ignore", options.ignore) + _flags("--live", options.live)
        return [*args, "--strict"] if options.strict else args

    def _record_args(self, peers: Mapping[str, str], options: Options, *, has_proxy: bool) -> list[str]:
        args = ["record", f"--cassette={self._new_cassette}", *_flags("--capture", options.capture)]
        named = [f"{name}={url}" for name, url in peers.items()]
        if not named:
            return args + _flags("--name", options.name)
        return [*args, *_flags("--name", named), "--with-listeners"] if has_proxy else args + _flags("--forward", named)

    def variables(self) -> dict[str, str]:
        """Returns the environment variables that send a client's calls to this tap."""
        variables = {url_variable(name): url for name, url in self.urls.items()}
        if self._tap.ca and (proxy := Origin.of(self._tap.proxy or "")):
            url = environment.proxy_url(proxy, os.getenv("A2ATAP_PROXY_AUTH"))
            variables |= _proxy_variables(url, self._tap.ca, _environment_now())
        return variables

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
        """Returns the replay's misses so far, and the calls that went around the tap, as text or an empty string.

        With `at_end`, it also reports that nothing was served or recorded, or that a strict replay left calls unused.
        """
        found = list(self.bypass_check.errors)
        try:
            self._tap.order(check=at_end and not found)
        except BadInput as error:
            found.append(str(error))
            if "miss: " in str(error):
                found.append(_MISS_FIXES_IN_PYTEST)
        except Unavailable:
            found.append(f"the tap ended during the test, with exit code {self._tap.code}.")
        if at_end and self.is_recording and not found and not self._has_recorded_calls():
            fix = "Use the URLs in a2atap.urls" if self.urls else "Check that the client obeys $HTTP_PROXY"
            found.append(f"no A2A call came through the tap, so there is nothing to record. {fix}.")
        return "\n".join(f"a2atap: {each}" for each in found)

    def warnings(self) -> list[str]:
        """Returns a warning for each replay match so far that may have been wrong, and for calls to real servers."""
        uncaptured = [] if self.is_recording else self._tap.order(uncaptured=None)
        return [*self._tap.order(warnings=None), *map(uncaptured_warning, uncaptured), *self.bypass_check.warnings]

    def close(self) -> str:
        """Stops the tap, and saves a new cassette if the test passed. Returns any errors from the test's teardown."""
        late_errors = self.complaints(at_end=False) if self.test_passed else ""
        code = self._tap.stop()
        print(self._tap.log.read_text(encoding="utf-8"), end="", file=sys.stderr)
        if self.test_passed and code:
            return late_errors or f"a2atap ended with exit code {code}."
        if self.test_passed and self.is_recording and not late_errors:
            write_atomically(self.cassette, [self._new_cassette.read_text(encoding="utf-8")], make_folder=True)
        return late_errors

    def write_report(self, path: Path) -> None:
        """Writes the traffic as an HTML page. Call it after `close`, when every secret is known."""
        from a2atap.store.read.recording import Recording
        from a2atap.web.export.page import page

        with Recording.open(self.db) as recording:
            write_atomically(path, page(recording), make_folder=True)

    def _is_ours(self, origin: Origin) -> bool:
        if origin in self._origins:
            return True
        # A card that names another origin makes the tap open a further listener.
        return origin.is_local and self._tap.code is None and bool(self._tap.order(is_listener=origin))

    def _has_recorded_calls(self) -> bool:
        from a2atap.store.read.cassettes import as_cassette
        from a2atap.store.read.recording import Recording

        self._tap.order(save=True)
        with Recording.open(self.db) as recording:
            return bool(as_cassette(recording).all_exchanges)

    def _traffic(self) -> "Traffic":
        from a2atap.api import open_recording

        self._tap.order(save=True)
        return open_recording(self.db)
