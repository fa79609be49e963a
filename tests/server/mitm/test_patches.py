"""A change in mitmproxy's private API is noticed at start-up or here, before it can change any traffic."""

import inspect
import pkgutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
from h2.connection import H2Connection
from mitmproxy.http import Headers
from mitmproxy.proxy.layers import http, tls
from mitmproxy.proxy.layers.http import _http2

from a2atap.server.mitm import patches
from a2atap.server.mitm.patches import error_text, lookups
from a2atap.server.mitm.patches.compatibility import PRIVATE_API, check_private_api
from a2atap.util.errors import Exit, Unavailable


def overrides():
    """Yields the class and name of each method in the patches that is marked with @override."""
    for found in pkgutil.iter_modules(patches.__path__, f"{patches.__name__}."):
        for _, kind in inspect.getmembers(import_module(found.name), inspect.isclass):
            if kind.__module__ == found.name:
                yield from ((kind, name) for name, value in vars(kind).items() if hasattr(value, "__override__"))


def test_every_override_is_checked_at_start_up():
    listed = [(pkgutil.resolve_name(path), names.split()) for path, names in PRIVATE_API.items()]
    found = list(overrides())
    assert found
    for kind, name in found:
        assert any(owner in kind.__mro__ and name in names for owner, names in listed), (kind, name)


@pytest.mark.parametrize(
    ("owner", "removed", "named"),
    [
        (http.HttpStream, "check_invalid", "HttpStream.check_invalid"),
        (http, "Http2Server", "layers.http.Http2Server"),
        (_http2, "Http2Client", "_http2:Http2Client"),
        (H2Connection, "__init__", "H2Connection._frame_dispatch_table"),
    ],
)
def test_a_name_that_has_gone_is_reported(monkeypatch, owner, removed, named):
    check_private_api()
    monkeypatch.delattr(owner, removed)
    with pytest.raises(Unavailable, match=named):
        check_private_api()


def test_the_tap_does_not_start_without_a_class_that_it_extends():
    script = "from mitmproxy.proxy.layers import http; del http.HttpStream; from a2atap.cli import main; main()"
    command = [sys.executable, "-c", script, "record", "--listen", "0", "--db", "never.db"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == Exit.UNAVAILABLE
    assert "HttpStream" in result.stderr and "Reinstall a2atap" in result.stderr and "Traceback" not in result.stderr
    assert not Path("never.db").exists()


@pytest.mark.parametrize(
    ("module", "text"),
    [
        (_http2, f'"{error_text.STREAM_RESET} {error_text.BY_CLIENT}'),
        (tls, f'"{error_text.CLOSED_EARLY}"'),
        (tls, f'err = f"{error_text.BAD_CERTIFICATE}'),
    ],
)
def test_mitmproxy_still_uses_the_error_texts_that_we_match(module, text):
    assert text in inspect.getsource(module).lower()


@pytest.mark.parametrize(
    ("name", "values"),
    [("ACCEPT", ["a", "b"]), (b"x-empty", [""]), ("x-\udcff", ["caf\udce9"]), ("absent", [])],
)
def test_the_faster_header_look_ups_answer_as_mitmproxys_do(name, values):
    headers = Headers([(b"Accept", b"a"), (b"X-Empty", b""), (b"accept", b"b"), (b"X-\xff", b"caf\xe9")])
    found = {method: look_up(headers, name) for method, look_up in lookups.HEADER_METHODS.items()}
    assert found == {"get_all": values, "get": ", ".join(values) if values else None, "__contains__": bool(values)}
    assert found == {method: getattr(headers, method)(name) for method in found}


def test_a_cached_option_follows_a_change():
    options = lookups.CachingOptions()
    assert options.http2 is True
    options.update(http2=False)
    assert options.http2 is False


def test_unused_addons_are_imported_only_when_a_program_asks_for_them():
    script = """
import sys
import a2atap.server.mitm.adapter
assert not {"flask", "ldap3"} & set(sys.modules)
from mitmproxy import addons
assert addons.save.Save and not hasattr(addons, "no_such_addon")
assert "ProxyAuth" in [type(addon).__name__ for addon in addons.default_addons()]
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=60)
