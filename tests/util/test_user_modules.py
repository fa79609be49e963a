import subprocess
from pathlib import Path

from support.cli import command_line

MODEL = """
LOG = open("model.log", "w")
LOG.write("loaded")

def model():
    return LOG
"""


def test_a_file_that_a_users_module_leaves_open_is_flushed_at_exit():
    Path("model.py").write_text(MODEL)
    prelude = "from a2atap.util.user_modules import load_object; load_object('model.py:model')"
    subprocess.run(command_line("--version", fresh=True, prelude=prelude), check=True, capture_output=True)
    assert Path("model.log").read_text() == "loaded"
