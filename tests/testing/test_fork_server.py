import subprocess
import sys

from support.replaying import cassette_of
from support.traffic import send, task

DONE = send(task("COMPLETED"))
SCRIPT = """
import atexit, sys
from a2atap.testing import fork_server
fork_server._warm_up()
known = set(sys.modules)
atexit.register(lambda: print(sorted(name for name in set(sys.modules) - known if name.startswith("a2atap"))))
from a2atap.cli import main
main()
"""


def test_a_forked_tap_has_nothing_of_ours_left_to_import():
    """Every test of a user's suite would pay for that import again."""
    curl = ["curl", "-sS", "-o", "reply", "-H", "A2A-Version: 1.0", "--json", DONE.request_bytes, "http://peer/"]
    words = ["replay", cassette_of(DONE), "--strict", "--listen=0", "--mode=proxy", "--", *curl]
    done = subprocess.run([sys.executable, "-c", SCRIPT, *words], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout) == (0, "[]\n"), done.stderr
