import re
import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

from support.plugin_runs import PYTEST, pytest
from support.replaying import cassette_of
from support.sockets.scripted import scripted
from support.sockets.sdks import ROOT
from support.traffic import send, task

[EXAMPLE] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/reference/pytest.md").read_text(), re.DOTALL)
CASSETTE = Path("cassettes/test_trip/test_books_a_flight.jsonl")


def test_the_manuals_example_records_once_then_replays_and_a_miss_fails_it():
    with scripted(send(task("FAILED")), send(task("COMPLETED"))) as peer:
        Path("test_trip.py").write_text(example := EXAMPLE.replace("http://localhost:9000", peer.url))
        assert "--a2atap-record=once" in pytest(ci="true") and not peer.received
        assert "1 failed" in pytest() and not CASSETTE.exists()
        assert "1 passed" in pytest() and CASSETTE.exists()
    assert "1 passed" in pytest(ci="true")
    Path("test_trip.py").write_text(example.replace("Lisbon", "Oslo").rpartition("a2atap.expect")[0])
    said = pytest()
    assert "1 failed" in said and "error" not in said.splitlines()[-1] and '+ "Fly to Oslo"' in said
    assert "record again with --a2atap-record=all" in said and "a2atap ca --env" not in said


def test_peers_from_a_fixture_and_a_bare_marker_under_xdist(agent):
    Path("test_many.py").write_text(f"""
import os, httpx, pytest
pytestmark = pytest.mark.a2atap(strict=True)

@pytest.fixture
def a2atap_peers():
    assert not os.environ["CI"], "started the peers for a replay"
    return {{"my shop": {agent("py")!r}}}

@pytest.mark.parametrize("word", ["a/b", "A/B", "c"])
def test_echo(word):
    message = {{"messageId": "m", "role": "ROLE_USER", "parts": [{{"text": word}}]}}
    call = {{"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {{"message": message}}}}
    reply = httpx.post(os.environ["A2ATAP_URL_MY_SHOP"], json=call, headers={{"A2A-Version": "1.0"}}).json()
    assert reply["result"]["task"]["artifacts"][0]["parts"] == [{{"text": word}}]
""")
    assert "3 passed" in pytest("-n2", "--a2atap-record=all")
    assert len({path.name.lower() for path in Path("cassettes/test_many").iterdir()}) == 3
    assert "3 passed" in pytest("-n2", ci="1")


def test_a_suite_that_does_not_use_it_imports_next_to_nothing():
    loaded = "sorted(name for name in sys.modules if name.startswith(('a2atap', 'mitmproxy')))"
    Path("test_other.py").write_text(
        f"import sys\ndef test_it(): assert {loaded} == ['a2atap', 'a2atap.testing', 'a2atap.testing.plugin']"
    )
    assert "1 passed" in subprocess.run(PYTEST, capture_output=True, text=True, timeout=120).stdout


def test_it_loads_with_only_what_pytest_6_and_pluggy_0_13_have(monkeypatch):
    def hookimpl(hookwrapper=False, optionalhook=False, tryfirst=False, trylast=False):
        return lambda function: function

    old_pytest = SimpleNamespace(hookimpl=hookimpl, fixture=lambda function: function)
    monkeypatch.setitem(sys.modules, "pytest", old_pytest)
    hooks = runpy.run_path(str(ROOT / "src" / "a2atap" / "testing" / "plugin.py"))
    assert hooks["pytest_runtest_call"](item=object()) is None


def test_a_rewrite_within_a_test_and_a_recording_of_nothing():
    with scripted(send(task("COMPLETED"))) as peer:
        example = EXAMPLE.replace("http://localhost:9000", peer.url).replace('"completed"', '"failed"')
        example = example.replace("    message =", '    a2atap.rewrite("state=failed")\n    message =')
        Path("test_trip.py").write_text(
            f"{example}\n@pytest.mark.a2atap(peers=dict(p='{peer.url}'))\ndef test_idle(): pass"
        )
        said = pytest()
    assert "1 failed, 1 passed" in said and "nothing to record" in said and "FAILED" not in CASSETTE.read_text()
    assert "1 passed" in pytest("-k", "flight", ci="1")


def test_the_markers_secret_env_applies_to_a_replay_where_it_is_set(monkeypatch):
    cassette_of(send(task("COMPLETED"), "my key is old-key-1234"), redact=(r"old-key-\d+",))
    Path("test_key.py").write_text("""
import os, httpx, pytest

@pytest.mark.a2atap(cassette="c.jsonl", secret_env=["MY_KEY", "UNSET_KEY"])
def test_it(a2atap):
    message = {"messageId": "m", "role": "ROLE_USER", "parts": [{"text": "my key is " + os.environ["MY_KEY"]}]}
    call = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": message}}
    httpx.post(a2atap.urls["peer"], json=call, headers={"A2A-Version": "1.0"})
""")
    monkeypatch.setenv("MY_KEY", "live-key-5678")
    said = pytest("--basetemp=temp", "-Werror::pytest.PytestWarning")
    assert not any(b"live-key-5678" in path.read_bytes() for path in Path("temp").rglob("*") if path.is_file())
    assert "1 passed, 1 warning" in said and "hangs on redacted content" in said
