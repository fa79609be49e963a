"""python -m benchmarks [NAME...]"""

import os
import platform
import sys
import tempfile
from importlib.metadata import version

from benchmarks import asserting, capturing, inspecting, reading, recording, replaying, scaling, testing, web

MODULES = recording, replaying, capturing, scaling, asserting, reading, inspecting, web, testing
SUITES = {suite.__name__.rpartition(".")[2]: suite for suite in MODULES}


def main(names):
    if unknown := set(names) - set(SUITES):
        sys.exit(f"No such benchmark: {', '.join(unknown)}. Choose from: {', '.join(SUITES)}.")
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}", end="")
    print(f", mitmproxy {version('mitmproxy')}\n")
    print("| Work | Beside | Ours | Theirs | Ratio (range) | Target |\n|---|---|---|---|---|---|")
    for name in names or SUITES:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            for comparison in SUITES[name].run():
                print(comparison, flush=True)
            os.chdir("/")


main(sys.argv[1:])
