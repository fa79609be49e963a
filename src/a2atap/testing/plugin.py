"""The pytest plugin's hooks and fixtures.

pytest loads this module into every suite. So until a test asks for a tap, it imports nothing else of a2atap, and uses
nothing that an old pytest or pluggy lacks, such as `item.stash` or `hookimpl(wrapper=True)`.
"""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from a2atap.testing.tap import Tap

_TAPS: dict[pytest.Item, Tap] = {}
_MARKER = (
    "a2atap(peers=None, cassette=None, speed=0, ignore=(), strict=False, redact=(), secret_env=(), "
    "capture=(), mask=(), live=()): run the test against a cassette of its A2A peers"
)


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("a2atap").addoption(
        "--a2atap-record",
        choices=("none", "once", "all"),
        help="When to record against real peers: never, where a cassette is missing, or always. "
        "Default: none under CI, else once.",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", _MARKER)


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """Gives marked tests the `a2atap` fixture. It comes first, so other fixtures find its URLs in the environment."""
    for item in items:
        if isinstance(item, pytest.Function) and item.get_closest_marker("a2atap"):
            item.fixturenames = ["a2atap", *(name for name in item.fixturenames if name != "a2atap")]


@pytest.hookimpl(trylast=True)
def pytest_runtest_call(item: pytest.Item) -> None:
    """Fails a test whose body passed but whose replay didn't. At teardown, pytest would report an error instead."""
    __tracebackhide__ = True
    if (tap := _TAPS.get(item)) and (complaints := tap.complaints(at_end=True)):
        pytest.fail(complaints, pytrace=False)
    for warning in tap.warnings() if tap else ():
        with warnings.catch_warnings(action="always"):  # so that -W error doesn't turn these into failures
            item.warn(pytest.PytestWarning(f"a2atap: {warning}"))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo[None]) -> Generator[None, Any]:
    """Adds the misses to a failure, since they may be its cause, and tells the tap how the test went."""
    tap = _TAPS.get(item) if call.when == "call" else None
    if tap and call.excinfo and (misses := tap.complaints(at_end=False)) not in str(call.excinfo.value):
        call.excinfo.value.add_note(misses)
    outcome = yield
    if tap and outcome.excinfo is None:
        tap.test_passed = outcome.get_result().passed


@pytest.fixture
def a2atap_peers() -> dict[str, str]:
    """The real peers' URLs, by name. Override it to start them: it is asked for only when a cassette is recorded."""
    return {}


@pytest.fixture
def a2atap(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> Iterator[Tap]:
    """A tap that replays this test's cassette, or records it."""
    from a2atap.server.config import url_variable
    from a2atap.testing.tap import Options, Tap
    from a2atap.util.errors import TapError

    if not hasattr(request, "path"):
        pytest.fail(f"The a2atap fixture needs pytest 7 or later, and this is pytest {pytest.__version__}.", False)
    markers = list(request.node.iter_markers("a2atap"))
    given = {name: value for marker in reversed(markers) for name, value in marker.kwargs.items()}
    if any(marker.args for marker in markers) or not given.keys() <= Options.__annotations__.keys():
        pytest.fail(f"The marker takes only these keywords: {_MARKER.partition(':')[0]}.", False)
    options = Options(**given)
    cassette = request.path.parent / (options.cassette or _cassette_name(request.node))
    is_ci = os.environ.get("CI", "").lower() not in ("", "0", "false")
    mode = request.config.getoption("--a2atap-record") or ("none" if is_ci else "once")
    peers = None
    if mode == "all" or (mode == "once" and not cassette.exists()):
        peers = options.peers or request.getfixturevalue("a2atap_peers")
        if not peers:
            pytest.fail(f"To record {cassette}, name the real peers: @pytest.mark.a2atap(peers={{NAME: URL}}).", False)
    elif not cassette.exists():
        pytest.fail(f"There is no cassette {cassette}. Record it with --a2atap-record=once, and commit it.", False)
    folder = request.getfixturevalue("tmp_path_factory").mktemp("a2atap")
    try:
        _TAPS[request.node] = tap = Tap(folder, cassette, peers, options)
    except TapError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None
    for name, url in tap.urls.items():
        monkeypatch.setenv(url_variable(name), url)
    yield tap
    del _TAPS[request.node]
    if complaints := tap.close():
        pytest.fail(complaints, pytrace=False)


def _cassette_name(item: pytest.Item) -> Path:
    from hashlib import sha256

    name = item.nodeid.partition("::")[2].replace("::", ".")
    name = name[: name.rfind(item.name) + len(item.name)]  # xdist may add its group
    safe = re.sub(r"[^\w.\[\]-]", "_", name, flags=re.ASCII)[:120]
    # Parameters that differ only in what a file name can't hold, or in case, still get a file each.
    is_faithful = safe == name and (parameters := name.partition("[")[2]) == parameters.lower()
    suffix = "" if is_faithful else f"-{sha256(name.encode()).hexdigest()[:8]}"
    return Path("cassettes", item.path.stem, f"{safe}{suffix}.jsonl")
