import subprocess
import sys
from pathlib import Path

import pytest

from support.recordings import DB, on_disk, rows
from support.sdks import ROOT, play
from support.waiting import free_port, is_listening, wait_for


@pytest.mark.parametrize("tool", ["mitmdump", "mitmweb"])
def test_stock_mitmproxy_writes_a_recording(agent, tool):
    port, peer = free_port(), agent("py")
    web = ["--no-web-open-browser", "--web-host", "127.0.0.1", "--web-port", str(free_port())] * (tool == "mitmweb")
    command = [Path(sys.executable).with_name(tool), "-s", ROOT / "addons" / "a2atap_addon.py", *web]
    command += [
        "--mode",
        f"reverse:{peer}@127.0.0.1:{port}",
        "--set",
        "confdir=conf",
        "--set",
        f"a2atap_name=shop={peer}",
    ]
    process = subprocess.Popen(command)
    try:
        wait_for(lambda: is_listening(port) and Path(f"{DB}-run1").exists(), tool)
        seen = play("py", f"http://127.0.0.1:{port}", "stream multiturn push")
    finally:
        process.terminate()
        process.wait(20)
    assert all(facts["ok"] for facts in seen.values()) and b"peer-token" not in on_disk()
    assert rows("delegations", "peer", "turns", "reply")[:2] == [("shop", 1, "[0][1][2]"), ("shop", 2, "you said blue")]
    assert not Path(f"{DB}-run1").exists()
