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
    from a2atap.testing.worker import Worker

_WORKERS: dict[pytest.Config, Worker] = {}
_TAPS: dict[pytest.Item, Tap] = {}
_REPORTS: dict[pytest.Item, Path] = {}
_REPORT_HELP = "Keep an HTML report of the traffic of each failed test in this folder."
_MARKER = (
    "a2atap(peers=None, cassette=None, speed=0, ignore=(), strict=False, redact=(), secret_env=(), "
    "capture=(), mask=(), live=(), name=(), ignore_host=()): run the test against a cassette of its A2A peers"
)


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("a2atap")
    group.addoption(
        "--a2atap-record",
        choices=("none", "once", "all"),
        help="When to record against real peers: never, where a cassette is missing, or always. "
        "Default: none under CI, else once.",
    )
    group.addoption("--a2atap-report", metavar="FOLDER", help=_REPORT_HELP)
    parser.addini("a2atap_report", _REPORT_HELP)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", _MARKER)


def pytest_unconfigure(config: pytest.Config) -> None:
    if worker := _WORKERS.pop(config, None):
        worker.close()


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """Gives marked tests the `a2atap` fixture. It comes first, so other fixtures find the tap in the environment."""
    for item in items:
        if isinstance(item, pytest.Function) and item.get_closest_marker("a2atap"):
            item.fixturenames = ["a2atap", *(name for name in item.fixturenames if name != "a2atap")]


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    if (worker := _WORKERS.get(item.config)) and "a2atap" not in getattr(item, "fixturenames", ()):
        worker.pass_traffic()


@pytest.hookimpl(trylast=True)
def pytest_runtest_call(item: pytest.Item) -> None:
    """Fails a test whose body passed but whose replay didn't. At teardown, pytest would report an error instead."""
    __tracebackhide__ = True
    if (tap := _TAPS.get(item)) and (complaints := tap.complaints(at_end=True)):
        pytest.fail(complaints, pytrace=False)
    for warning in tap.warnings() if tap else ():
        _warn(item, warning)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo[None]) -> Generator[None, Any]:
    """Adds the misses to a failure, since they may be its cause, and tells the tap how the test went."""
    tap = _TAPS.pop(item, None) if call.when == "teardown" else _TAPS.get(item)
    if (
        tap
        and call.when != "teardown"
        and call.excinfo
        and (misses := tap.complaints(at_end=False)) not in str(call.excinfo.value)
    ):
        call.excinfo.value.add_note(misses)
    outcome = yield
    if tap and outcome.excinfo is None:
        report = outcome.get_result()
        if call.when == "call":
            tap.test_passed = report.passed
        _keep_html_report(item, tap, report)


def _keep_html_report(item: pytest.Item, tap: Tap, report: pytest.TestReport) -> None:
    """Names the file in a failure, and writes it once the test has been torn down."""
    from a2atap.util.errors import TapError

    if report.failed and (path := _report_path(item)):
        _REPORTS[item] = path
        if add_section := getattr(report.longrepr, "addsection", None):
            add_section("a2atap report", str(path))
        else:
            report.sections.append(("a2atap report", str(path)))
    if report.when == "teardown" and (path := _REPORTS.pop(item, None)):
        try:
            tap.write_report(path)
        except TapError as error:
            _warn(item, f"the report was not written: {error}")


def _report_path(item: pytest.Item) -> Path | None:
    config = item.config
    if given := config.getoption("--a2atap-report"):
        folder = config.invocation_params.dir / given
    elif given := config.getini("a2atap_report"):
        folder = config.rootpath / given
    else:
        return None
    module = item.path.relative_to(config.rootpath if item.path.is_relative_to(config.rootpath) else item.path.anchor)
    return Path(folder, module.with_suffix(""), f"{_file_stem(item)}.html")


def _warn(item: pytest.Item, warning: str) -> None:
    with warnings.catch_warnings(action="always"):  # so that -W error doesn't turn it into a failure
        item.warn(pytest.PytestWarning(f"a2atap: {warning}"))


@pytest.fixture
def a2atap_peers() -> dict[str, str]:
    """The real peers' URLs, by name. Override it to start them: it is asked for only when a cassette is recorded."""
    return {}


@pytest.fixture
def a2atap(request: pytest.FixtureRequest) -> Iterator[Tap]:
    """A tap that replays this test's cassette, or records it."""
    if not hasattr(request, "path"):
        pytest.fail(f"The a2atap fixture needs pytest 7 or later, and this is pytest {pytest.__version__}.", False)
    worker = _worker(request)  # first, so that its imports run beside the ones below

    from a2atap.testing.client_hooks import watch_clients
    from a2atap.testing.tap import Options, Tap
    from a2atap.util.errors import TapError

    markers = list(request.node.iter_markers("a2atap"))
    given = {name: value for marker in reversed(markers) for name, value in marker.kwargs.items()}
    if any(marker.args for marker in markers) or not given.keys() <= Options.__annotations__.keys():
        pytest.fail(f"The marker takes only these keywords: {_MARKER.partition(':')[0]}.", False)
    options = Options(**given)
    cassette = request.path.parent / (
        options.cassette or Path("cassettes", request.path.stem, f"{_file_stem(request.node)}.jsonl")
    )
    is_ci = os.environ.get("CI", "").lower() not in ("", "0", "false")
    mode = request.config.getoption("--a2atap-record") or ("none" if is_ci else "once")
    peers = None
    if mode == "all" or (mode == "once" and not cassette.exists()):
        peers = options.peers or request.getfixturevalue("a2atap_peers") or {}
    elif not cassette.exists():
        pytest.fail(f"There is no cassette {cassette}. Record it with --a2atap-record=once, and commit it.", False)
    folder = request.getfixturevalue("tmp_path_factory").mktemp("a2atap")
    try:
        _TAPS[request.node] = tap = Tap(folder, cassette, peers, options, worker)
    except TapError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None
    try:
        with pytest.MonkeyPatch.context() as patch:  # not the fixture, which a test may undo
            for name, value in tap.variables().items():
                patch.setenv(name, value)
            watch_clients(patch, tap.bypass_check)
            yield tap
    finally:
        complaints = tap.close()
    if complaints:
        pytest.fail(complaints, pytrace=False)


def _worker(request: pytest.FixtureRequest) -> Worker:
    from a2atap.testing.worker import Worker

    if request.config not in _WORKERS:
        folder = request.getfixturevalue("tmp_path_factory").mktemp("a2atap-worker")
        _WORKERS[request.config] = Worker(folder, request.config.rootpath)
    return _WORKERS[request.config]


def _file_stem(item: pytest.Item) -> str:
    from hashlib import sha256

    name = item.nodeid.partition("::")[2].replace("::", ".")
    name = name[: name.rfind(item.name) + len(item.name)]  # xdist may add its group
    safe = re.sub(r"[^\w.\[\]-]", "_", name, flags=re.ASCII)[:120]
    # Parameters that differ only in what a file name can't hold, or in case, still get a file each.
    is_faithful = safe == name and (parameters := name.partition("[")[2]) == parameters.lower()
    suffix = "" if is_faithful else f"-{sha256(name.encode()).hexdigest()[:8]}"
    return safe + suffix
