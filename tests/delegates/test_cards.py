import json
import sys
from pathlib import Path

import pytest

from support.cli import a2atap
from support.delegates import ON_THE_SDK, URI, delegates_file, raw, survivors, tool_calls
from support.traffic import card


def card_file(*extensions, name="card.json"):
    Path(name).write_text(json.dumps(card("https://shop.example") | {"capabilities": {"extensions": extensions}}))
    return name


def outcomes(done):
    return [(each["status"], each["message"]) for review in json.loads(done.stdout) for each in review["delegates"]]


def test_a_real_server_passes_one_card_and_fails_another():
    cards = [card_file({"uri": URI, "params": {"limit": limit}}, name=f"{limit}.json") for limit in (5, 50)]
    path = delegates_file(ON_THE_SDK | {"card_validator_tool": "check_limit"})
    done = a2atap("card", *cards, "--via-mcp", "--mcp-delegates", path, "--json")
    assert done.returncode == 1 and outcomes(done) == [
        ("passed", 'check_limit gave the verdict ok: {"ok": true, "limit": 5}'),
        ("failed", 'check_limit gave the verdict violation: {"ok": false, "limit": 50}'),
    ]


def test_each_declaration_is_judged_wherever_its_payload_is():
    entries = [{"params": {"a": 1}}, {"payload": {"b": 2}}, {"c": 3, "required": False}, {}]
    path = delegates_file(raw("ok", card_validator_tool="judge", card_arg_name="it"))
    done = a2atap("card", card_file(*({"uri": URI} | each for each in entries)), "--mcp-delegates", path, "--json")
    assert [status for status, _ in outcomes(done)] == ["passed", "passed", "passed", "failed"]
    assert tool_calls() == [{"it": {"a": 1}}, {"it": {"b": 2}}, {"it": {"c": 3}}]


def test_a_silent_server_fails_a_card_that_is_otherwise_sound():
    name = card_file({"uri": URI, "params": {}})
    idle = a2atap("card", name, "--mcp-delegates", delegates_file(raw("silent")))
    assert idle.returncode == 0 and "declares no extension whose delegate" in idle.stdout
    path = delegates_file(raw("silent", card_validator_tool="judge"))
    done = a2atap("card", name, "--mcp-delegates", path, "--mcp-timeout", "0.2", "-o", "report.xml")
    assert done.returncode == 1 and all("no answer" in each for each in (done.stdout, Path("report.xml").read_text()))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a process adopt orphans")
def test_a_daemon_that_a_server_leaves_is_ended():
    path = delegates_file(raw("daemon", card_validator_tool="judge"))
    done = a2atap("card", card_file({"uri": URI, "params": {}}), "--mcp-delegates", path)
    assert done.returncode == 0 and survivors() == []


def test_only_a_flag_starts_a_server():
    name = card_file({"uri": URI, "params": {}})
    assert "--mcp-delegates FILE" in a2atap("card", name, "--via-mcp").stderr
    path = delegates_file(raw("ok", card_validator_tool="judge"))
    Path("a2atap.toml").write_text(f'[card]\nmcp-delegates = "{path}"\n')
    done = a2atap("card", name)
    assert done.returncode == 2 and "can't be a setting" in done.stderr and tool_calls() == []
