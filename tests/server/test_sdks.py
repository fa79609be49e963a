import pytest

from a2atap.protocol.operations import OPERATIONS
from support.cli import Tap, forward
from support.recordings import on_disk, rows
from support.sockets.scripted import call
from support.sockets.sdks import play
from support.traffic import stream
from support.waiting import wait_for

SCENARIOS = "stream poll multiturn cancel subscribe hello fail parts push"


@pytest.mark.parametrize(
    "client, server, binding, version",
    [
        ("py", "py", "jsonrpc", "1.0"),
        ("py", "js", "rest", "1.0"),
        ("js", "py", "rest", "1.0"),
        ("js", "js", "jsonrpc", "0.3"),
        ("py", "js", "rest", "0.3"),
        ("py03", "py03", "jsonrpc", "0.3"),
        ("py03", "py03", "rest", "0.3"),
    ],
)
def test_official_clients_and_agents_through_the_tap(agent, client, server, binding, version):
    flags = ["--binding", binding, *([] if client == "py03" else ["--protocol", version])]
    with Tap("record", *forward(peer=agent(server))) as tap:
        seen = play(client, tap.url, SCENARIOS, *flags)
    # On 0.3 REST the Python client expects bytes to be encoded twice, with or without a tap.
    client_bugs = ["parts"] if (server, binding, version) == ("js", "rest", "0.3") else []
    assert [name for name, facts in seen.items() if not facts["ok"]] == client_bugs and tap.code == 0
    assert rows("delegations", "text", "state", "turns", "reply") == [
        ("chunks 3", "completed", 1, "[0][1][2]"),
        ("slow 0.5", "completed", 1, "done"),
        ("ask", "completed", 2, "you said blue"),
        ("slow 30", "canceled", 1, None),
        ("slow 1", "completed", 1, "done"),
        ("hello", None, 1, f"hello from {server}-agent"),
        ("fail", "failed", 1, "failed on purpose"),
        ("parts", "completed", 1, "café ☕"),
        ("slow 0.3", "completed", 1, "done"),
    ]
    tasks = rows("tasks")
    assert tasks[0]["states"] == ["submitted", "working", "completed"] and tasks[1]["polls"] > 0
    _, binary, link, data = tasks[6]["artifacts"][0]["parts"]
    assert binary["mediaType"] == "application/octet-stream" and binary["raw"]
    assert (link["url"], data["data"]["count"]) == ("https://files.invalid/a.png", 3)
    calls = [call for call in rows("calls") if call["method"] != "GetAgentCard"]
    assert {(call["binding"], call["version"]) for call in calls} == {(binding, version)}
    assert "undecodable" not in rows("events", "kind") and b"peer-token" not in on_disk()
    assert rows("findings", "severity").count("note") == len(rows("findings"))


@pytest.mark.parametrize("binding", ["jsonrpc", "rest"])
@pytest.mark.parametrize("version", ["1.0", "0.3"])
def test_all_eleven_operations_with_a_tenant(agent, binding, version):
    with Tap("record", *forward(peer=agent("py", "--tenant", "acme"))) as tap:
        seen = play("py", tap.url, "manage stream cancel subscribe poll", "--binding", binding, "--protocol", version)
    assert all(facts["ok"] for facts in seen.values())
    calls = {call["method"]: call for call in rows("calls") if call["method"] != "GetAgentCard"}
    assert set(calls) == {operation.name for operation in OPERATIONS} - ({"ListTasks"} if version == "0.3" else set())
    assert {(call["version"], call["error"]) for call in calls.values()} == {(version, None)}
    assert calls["GetTask"]["tenant"] == ("acme" if version == "1.0" else None)
    task_id = rows("tasks", "id")[0]
    config = calls["ListTaskPushNotificationConfigs"]["response"]["configs"][0]
    assert (config["taskId"], config["id"], config["url"]) == (task_id, "hook", "http://127.0.0.1:9/hook")
    assert {call["task_id"] for method, call in calls.items() if "Push" in method} == {task_id}
    assert calls["GetExtendedAgentCard"]["response"]["supportedInterfaces"][0]["url"].startswith(tap.url)
    assert "error" not in rows("findings", "severity")
    assert b"peer-token" not in on_disk()


@pytest.mark.parametrize("sdk, error, ended", [("py", "InternalError", "ok"), ("py03", None, "peer-closed")])
def test_an_agent_that_raises_in_mid_stream(agent, sdk, error, ended):
    direct = play(sdk, agent(sdk), "stream", "--text", "crash")
    with Tap("record", *forward(peer=agent(sdk))) as tap:
        assert play(sdk, tap.url, "stream", "--text", "crash") == direct
        wait_for(lambda: rows("calls", "error")[-1] == error, "the SDK's call to have its error")
        if error:  # the SDK hangs up at the error, which races with the stream's end. This client reads on
            call(tap.url, stream([], "crash"))
    assert rows("calls", "error", "ended")[-1] == (error, ended)
