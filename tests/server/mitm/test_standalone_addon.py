import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from support.cli import a2atap
from support.recordings import DB, on_disk, rows
from support.sockets.sdks import ROOT, play
from support.traffic import CARD_PATH
from support.waiting import free_port, is_listening, wait_for


@pytest.mark.parametrize("tool", ["mitmdump", "mitmweb"])
def test_stock_mitmproxy_writes_a_recording(agent, tool):
    port, peer = free_port(), agent("py")
    web = ["--no-web-open-browser", "--web-host", "127.0.0.1", "--web-port", str(free_port())]
    script = a2atap("addon").stdout.strip() if tool == "mitmdump" else ROOT / "addons" / "a2atap_addon.py"
    command = [Path(sys.executable).with_name(tool), "-s", script]
    if tool == "mitmweb":
        command += web
    command += [
        "--mode",
        f"reverse:{peer}@127.0.0.1:{port}",
        "--set",
        "confdir=conf",
        "--set",
        f"a2atap_name=shop={peer}",
        "--set",
        "a2atap_browser_host=app.test",
    ]
    process = subprocess.Popen(command)
    try:
        wait_for(lambda: is_listening(port) and Path(f"{DB}-run1").exists(), tool)
        seen = play("py", f"http://127.0.0.1:{port}", "stream multiturn push")
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client:
            pages = [client.get(CARD_PATH, headers={"Host": host, "Origin": "null"}) for host in ("app.test", "x.test")]
            client.get(CARD_PATH, headers={"Connection": "Upgrade", "Upgrade": "h2c"})
    finally:
        process.terminate()
        process.wait(20)
    assert all(facts["ok"] for facts in seen.values()) and b"peer-token" not in on_disk()
    assert rows("delegations", "peer", "turns", "reply")[:2] == [("shop", 1, "[0][1][2]"), ("shop", 2, "you said blue")]
    assert [page.status_code for page in pages] == [200, 403] and "a2atap_browser_host=x.test" in pages[1].text
    assert rows("calls", "headers")[-1]["upgrade"] == "h2c"
    assert not Path(f"{DB}-run1").exists()
