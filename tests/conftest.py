import contextlib
import os

import pytest
from hypothesis import settings

from support import sdks

os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each of hundreds of subprocesses compiles all that it imports
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=200, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _apart_from_the_users_own(tmp_path_factory):
    os.environ["A2ATAP_HOME"] = str(tmp_path_factory.mktemp("home"))
    for name in [name for name in os.environ if name.lower() in ("no_proxy", "a2atap_proxy_auth")]:
        del os.environ[name]
    if any(name.lower().endswith("_proxy") for name in os.environ):  # which the SDKs' installers may need
        os.environ["NO_PROXY"] = "127.0.0.1,localhost"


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
