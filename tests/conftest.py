import asyncio
import contextlib
import functools
import gc
import os
import sys
import tempfile
import time
from pathlib import Path

import pytest
import trustme
from hypothesis import HealthCheck, is_hypothesis_test, settings

from support import forking
from support.rewriting import Line
from support.sockets import sdks

os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each of hundreds of subprocesses compiles all that it imports
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.register_profile(
    "fuzz", derandomize=False, deadline=None, max_examples=1000, database=None, suppress_health_check=list(HealthCheck)
)
FUZZ_SECONDS = float(os.environ.get("FUZZ_SECONDS") or 0)
settings.load_profile("fuzz" if FUZZ_SECONDS else "seeded")


def pytest_xdist_auto_num_workers():
    """One more than there are cores, since many tests wait for a peer or a timeout."""
    return os.cpu_count() + 1


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Modules and collected tests live to the end, so the garbage collector need never scan them."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(20_000)  # the usual 700 makes it run many times in each test
        gc.enable()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """For `make fuzz`: repeats a property test with new seeds until its time is up, and counts the cases."""
    if not (FUZZ_SECONDS and is_hypothesis_test(item.obj)):
        return (yield)
    inner, cases, began = item.obj.hypothesis.inner_test, 0, time.monotonic()

    @functools.wraps(inner)
    def counted(*arguments, **named):
        nonlocal cases
        cases += 1
        inner(*arguments, **named)

    item.obj.hypothesis.inner_test = counted
    try:
        yield
        while time.monotonic() < began + FUZZ_SECONDS:
            item.runtest()
    finally:
        item.obj.hypothesis.inner_test = inner
        print(f"\n{item.name}: {cases:,} cases in {time.monotonic() - began:.0f}s")


@pytest.fixture(autouse=True, scope="session")
def _apart_from_the_users_own(tmp_path_factory):
    os.environ["A2ATAP_HOME"] = str(tmp_path_factory.mktemp("home"))
    # httpx loads its trusted authorities for each client, and the usual bundle takes 40 ms.
    os.environ["SSL_CERT_FILE"] = str(tmp_path_factory.mktemp("trust") / "roots.pem")
    trustme.CA().cert_pem.write_to_path(os.environ["SSL_CERT_FILE"])
    for name in [name for name in os.environ if name.lower() in ("no_proxy", "a2atap_proxy_auth")]:
        del os.environ[name]
    if any(name.lower().endswith("_proxy") for name in os.environ):  # which the SDKs' installers may need
        os.environ["NO_PROXY"] = "127.0.0.1,localhost"


@pytest.fixture
def tmp_path(tmp_path_factory):
    """To number a folder, pytest's own fixture lists all the earlier ones, which takes longer than most tests do."""
    return Path(tempfile.mkdtemp(dir=tmp_path_factory.getbasetemp()))


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("A2ATAP_DB", raising=False)


@pytest.fixture(scope="session")
def agent():
    """agent(sdk, *flags) is the URL of a running agent on that SDK."""
    urls = {}
    with contextlib.ExitStack() as stack:

        def url(*which):
            if which not in urls:
                urls[which] = stack.enter_context(sdks.running_agent(*which))
            return urls[which]

        yield url


@pytest.fixture
def warm_children(monkeypatch):
    """The modules that a2atap starts from this process run in forks."""
    monkeypatch.setattr(sys, "executable", forking.warm_python())


@pytest.fixture
def line():
    """line(*rules) is a Line."""
    with asyncio.Runner() as runner:
        yield lambda *rules, **secrets: Line(runner, rules, **secrets)
