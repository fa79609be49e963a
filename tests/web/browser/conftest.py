import contextlib
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from support.chromium import chromium
from support.cli import Tap


@pytest.fixture(scope="package")
def browser():
    expect.set_options(timeout=20_000)
    with chromium() as launched:
        yield launched.new_context(
            viewport={"width": 1400, "height": 900},
            permissions=["clipboard-read", "clipboard-write"],
            reduced_motion="reduce",
        )


@pytest.fixture(scope="package")
def serve(tmp_path_factory):
    """serve(*flags) starts `a2atap web` in a folder of its own, for the rest of these tests, and returns its link."""
    with contextlib.ExitStack() as servers:

        def start(*flags):
            with contextlib.chdir(folder := tmp_path_factory.mktemp("web")):
                return servers.enter_context(Tap("web", *flags, cwd=folder)).web

        yield start


@pytest.fixture(scope="package")
def link(serve):
    """The server for tests that don't care what else is in its recording."""
    return serve()


@pytest.fixture
def visit(browser):
    """visit(link, "watch?row=d1") opens the page. Afterwards, it must have thrown nothing and loaded nothing else."""
    page, origins, problems = browser.new_page(), set(), []

    def on_request(request):
        if not request.url.startswith(("data:", "blob:")) and urlsplit(request.url)[:2] not in origins:
            problems.append(request.url)

    page.on("request", on_request)
    page.on("pageerror", problems.append)
    # A breach of the content security policy shows here. So does an answer of 4xx, which tests cause on purpose.
    page.on("console", lambda message: message.text.startswith("Failed to load") or problems.append(message.text))

    def open_page(link, route=""):
        origins.add(urlsplit(link)[:2])
        page.goto(f"{link}#/{route}")
        return page

    yield open_page
    page.close()
    assert problems == []
