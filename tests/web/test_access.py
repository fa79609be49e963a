"""Who gets into the page."""

from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest
from web.client import api_client
from web.terminal import on_a_terminal

from a2atap.web.app import ROUTES
from support.cli import Tap
from support.waiting import wait_for


@pytest.fixture(scope="module")
def link(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("web"))
        with Tap("web", "--browser-host", "mine.example") as server:
            yield server.web


@pytest.mark.parametrize("authorization", [None, "Bearer ", "Bearer wrong", "Bearer é".encode()])
def test_every_endpoint_needs_the_token(link, authorization):
    headers = {"Authorization": authorization.strip()} if authorization else {}
    with httpx.Client(base_url=link.partition("?")[0], headers=headers) as client:
        for route in ROUTES:
            method = min(route.methods)
            assert client.request(method, f"{route.path}?{urlsplit(link).query}").status_code == 401, route.path


@pytest.mark.parametrize(
    "headers, status",
    [
        ({}, 200),
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        ({"Host": "mine.example", "Origin": "https://mine.example"}, 200),
        ({"Host": "rebound.example"}, 403),
        ({"Host": "127.0.0.1.rebound.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_host_and_origin_are_checked_even_with_the_token(link, headers, status):
    with api_client(link) as api:
        assert api.get("status", headers=headers).status_code == status
    assert httpx.get(link, headers=headers).status_code == status


def test_the_policy_allows_only_the_pages_own_scripts(link):
    policy = httpx.get(link).headers["Content-Security-Policy"]
    assert {"default-src 'none'", "script-src 'self'", "frame-ancestors 'none'"} <= set(policy.split("; "))
    assert "unsafe" not in policy


def test_each_start_has_its_own_token_which_only_the_user_can_read(link):
    with Tap("web") as other:
        [ready] = Path().glob("*/ready.json")
        assert urlsplit(other.web).query != urlsplit(link).query
        assert ready.stat().st_mode & 0o077 == 0
    assert other.code == 0


def test_the_browser_gets_a_link_that_works_once(tmp_path):
    browser = tmp_path / "browser"
    browser.write_text(f'#!/bin/sh\necho "$1" > {tmp_path}/opened.tmp && mv {tmp_path}/opened.tmp {tmp_path}/opened\n')
    browser.chmod(0o755)
    with on_a_terminal(["web"], BROWSER=str(browser)):
        wait_for(Path("opened").exists, "the browser")
        url = Path("opened").read_text().strip()
        assert "token" not in url
        assert "token=" in httpx.get(url).headers["Location"]
        assert httpx.get(url).status_code == 404
