import sys
from pathlib import Path

import pytest

from a2atap.client.delegates import config
from a2atap.client.delegates.config import Delegate, read_delegates
from a2atap.util.errors import BadInput
from support.scenarios import written


def test_every_key_is_read_and_a_path_is_found_beside_the_file():
    written("conf/server.py", "")
    path = written(
        "conf/d.yaml",
        """
        delegates:
          - uri: urn:a
            command: "{python} ./server.py server.py a/b 'two words'"
            card_validator_tool: check
            card_arg_name: payload
            env: {LEVEL: 1.10}
          - {uri: "urn:b", command: [judge]}
        """,
    )
    command = (sys.executable, str(Path("conf/server.py").absolute()), "server.py", "a/b", "two words")
    assert read_delegates(path) == {
        "urn:a": Delegate(command, {"LEVEL": "1.10"}, "check", "payload"),
        "urn:b": Delegate(("judge",), {}, "", "ref"),
    }


@pytest.mark.parametrize(
    ("entry", "problem"),
    [
        ("{command: x}", "needs the uri"),
        ("{uri: b}", "needs the command"),
        ("{uri: b, command: []}", "needs the command"),
        ('{uri: b, command: "x \'y"}', "open quote"),
        ("{uri: a, command: x}", "has a delegate already"),
        ("{uri: b, command: x, evn: {}}", "unknown key evn"),
        ("{uri: b, command: x, env: [A]}", "must be a mapping"),
        ("x", "must be a mapping"),
    ],
)
def test_a_mistake_is_reported_at_its_line(entry, problem):
    with pytest.raises(BadInput, match=rf"^d.yaml:3:\d+: .*{problem}"):
        read_delegates(written("d.yaml", f"delegates:\n  - {{uri: a, command: x}}\n  - {entry}\n"))


def test_a_file_past_the_limit_is_refused():
    with pytest.raises(BadInput, match="limit of 4 MiB"):
        read_delegates(written("d.yaml", "#" * 5 * 2**20))


def test_without_the_sdk_the_error_names_the_extra(monkeypatch):
    monkeypatch.setattr(config, "find_spec", lambda _: None)
    with pytest.raises(BadInput, match=r"a2atap\[mcp\]"):
        read_delegates(written("d.yaml", "[{uri: a, command: x}]"))
