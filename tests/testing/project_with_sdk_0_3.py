"""A user's test, which .ci/check-install runs where the wheel is installed beside a2a-sdk 0.3."""

import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

CLIENT = Path(os.environ["PEERS"], "py03_client.py")
URL = os.environ["AGENT_URL"]


@pytest.mark.a2atap(peers={"shop": URL})
def test_a_stream(a2atap):
    assert version("a2a-sdk").startswith("0.3.")
    subprocess.run([sys.executable, CLIENT, os.environ["A2ATAP_URL_SHOP"], "stream"], check=True)
    a2atap.expect('exactly 1 delegation where state == "completed"')
