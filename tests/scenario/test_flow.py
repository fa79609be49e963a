import json
from datetime import datetime
from pathlib import Path

from support.recordings import on_disk, rows
from support.replaying import cassette_of
from support.scenarios import Run, written
from support.sockets.scripted import scripted
from support.traffic import card, fetch_card, poll, send, task


def test_each_kind_of_expectation_can_fail_and_says_what_came():
    run = Run("""
        agents: [{id: shop, replies: [{when: text == "no", state: rejected, text: Closed.}, {text: Paper.}]}]
        flow:
          - {to: shop, message: ink, expect: {response_status: 5xx}}
          - {to: shop, message: ink, expect: {response_contains: ink}}
          - {to: shop, message: ink, expect: {state: failed}}
          - {to: shop, message: ink, expect: reply == "Ink."}
          - {to: shop, message: ink, fault: delay=300ms, expect: {timeout_ms: 50}}
          - {to: shop, message: "no"}
          - {to: shop, message: ink, fault: http=503}
          - {to: shop, message: ink, fault: http=503 when text == "glue"}
          - {to: shop, message: ink, fault: corrupt}
          - {to: shop, message: ink, stream: true, fault: end=2}
          - {to: shop, message: ink, expect: {response_contains: "-"}}
          - {to: shop, message: "no", expect: not error exists}
          - {to: shop, message: ink, expect: {response_status: 200, state: completed, response_contains: Paper}}
        assert: [no delegation where state == "rejected"]
        """)
    assert run.code == 1 and run.statuses == ["failed"] * 12 + ["passed", "failed"]
    assert run.message("1.") == "expected HTTP 5xx, and got HTTP 200"
    assert "Paper." in run.message("2.") and "Paper." in run.message("4.")
    assert run.message("3.") == "expected the state failed, and got completed"
    assert "Closed." in run.message("6.") and "503" in run.message("7.") and "never fired" in run.message("8.")
    assert [check["line"] for check in run.checks[:2]] == [4, 5]


def test_an_expectation_lets_only_the_failure_pass_that_it_asks_for():
    run = Run("""
        agents:
          - id: shop
            replies:
              - {when: text == "card", chunks: [Order taken.], state: failed, says: Card declined.}
              - {chunks: [a, b, c], data: {reams: 12}}
        flow:
          - {to: shop, message: ink, fault: drop, expect: not error exists}
          - {to: shop, message: ink, fault: corrupt, expect: not error exists}
          - {to: shop, message: ink, stream: true, fault: cut=2, expect: state != "failed"}
          - {to: shop, message: card, expect: {response_contains: Order taken}}
          - {to: shop, message: card, expect: {response_contains: AGENT}}
          - {to: shop, message: ink, expect: {response_contains: parts}}
          - {to: shop, message: glue, expect: {response_status: 200}}
          - {to: shop, message: ink, fault: error=TaskNotFound, expect: {response_contains: code}}
          - {to: shop, message: card, expect: state != "input-required"}
          - {to: shop, message: card, expect: {response_contains: declined}}
          - {to: shop, message: card, expect: 'state in ["completed", "failed"]'}
          - {to: shop, message: card, expect: response.task.status.state == "failed"}
          - {to: shop, message: ink, fault: error=TaskNotFound, expect: {response_contains: "-32001"}}
          - {to: shop, message: ink, fault: error=TaskNotFound, expect: error exists or state == "completed"}
          - {to: shop, message: ink, stream: true, fault: end=2, expect: state == "working"}
          - {to: shop, message: ink, expect: {response_contains: [reams, 12, '"parts":[']}}
        rewrites: [corrupt when text == "glue"]
        """)
    assert run.statuses == ["failed"] * 9 + ["passed"] * 7


def test_a_step_never_takes_the_task_of_another():
    run = Run("""
        agents: [{id: shop}]
        flow:
          - {to: shop, message: hi}
          - {name: order, to: shop, message: ink, fault: http=503, expect: {response_status: 503}}
          - {get: order, expect: {state: completed}}
        """)
    assert run.code == 1 and run.message("3.") == "the step order got no task from shop."


def test_a_step_to_several_is_judged_once_all_have_answered():
    run = Run("""
        agents: [{id: quick}, {id: front, replies: [{delegate: back}]}, {id: back}]
        rewrites: [delay=200ms when peer == "front" and method == "GetAgentCard"]
        flow: [{to: [quick, front], message: hi, fault: text=other when caller == "front"}]
        """)
    assert run.statuses == ["passed"] * 2


def test_a_further_message_reaches_a_working_task_and_renews_its_ttl():
    run = Run("""
        agents: [{id: shop, replies: [{state: working, ttl: 1h}]}]
        flow:
          - {name: job, to: shop, message: one, wait: false}
          - advance: 30m
          - {continue: job, message: two, wait: false}
          - advance: 40m
          - {get: job, expect: {state: working}}
          - advance: 30m
          - {get: job, expect: {state: failed, response_contains: expired}}
        """)
    assert run.code == 0


def test_messages_that_wait_for_a_turn_are_each_taken():
    run = Run("""
        agents:
          - id: shop
            replies:
              - {when: text == "start", state: working, duration: 1h}
              - {when: text == "more", state: working}
        flow:
          - {name: job, to: shop, message: start, wait: false}
          - {continue: job, message: more, expect: {timeout_ms: 1000}}
          - {continue: job, message: done, expect: {timeout_ms: 1000}}
          - advance: 1h
          - {continue: job, message: again, expect: error == "UnsupportedOperation"}
          - {get: job, expect: {state: completed, response_contains: done}}
        """)
    assert run.statuses[1:3] == ["failed"] * 2 and run.statuses[-1] == "passed"


def test_a_fault_hits_its_own_step_alone_and_a_rewrite_the_onward_calls():
    run = Run("""
        agents: [{id: front, replies: [{delegate: back}]}, {id: back}, {id: other}]
        rewrites: [state=failed when caller == "front" and text == "onward"]
        flow:
          - {to: other, message: a, fault: {kind: drop}, expect: ended != "ok"}
          - {to: other, message: a, fault: {kind: corrupt}, expect: {response_status: 200}}
          - {to: other, message: a, fault: {kind: http_error, http_status: 502}, expect: {response_status: 502}}
          - {to: front, message: a, fault: {kind: delay, delay_ms: 200}, expect: duration >= 200ms and reply == "a"}
          - {to: front, message: onward, expect: {state: failed, response_contains: back answered with failed}}
          - {to: [back, other], message: onward, expect: {state: completed}}
        """)
    assert run.code == 0 and len(run.checks) == 7
    sends = [call for call in rows("calls", "method", "caller", "peer", "rewritten") if call[0] == "SendMessage"]
    assert [bool(rewritten) for _, caller, _, rewritten in sends if caller == "front"] == [False, True]


def test_streams_data_metadata_and_the_version_of_the_card():
    written("old.json", json.dumps({"name": "Old", "protocolVersion": "0.3.0", "url": "http://old.example/"}))
    run = Run("""
        agents: [{id: new, replies: [{chunks: [a, b, c]}]}, {id: old, card: old.json}]
        flow:
          - {from: user, to: "*", message: hi, stream: true}
          - {from: user, to: old, action: order, data: {reams: 2}, metadata: {trace: x}}
        assert:
          - exactly 3 events where peer == "new" and kind == "artifact"
          - some call where $.message.metadata.action == "order" and $.message.parts[*].data.reams == 2
        """)
    assert run.code == 0
    sends = {call[1:] for call in rows("calls", "method", "caller", "peer", "version") if "Send" in call[0]}
    assert sends == {("user", "new", "1.0"), ("user", "old", "0.3")}


def test_the_clock_moves_timestamps_and_cassettes_without_sleeping():
    cassette_of(
        fetch_card(card("http://peer/")), send(task("WORKING")), poll(task("COMPLETED", "done")), db=Path("a2atap.db")
    )
    scenario = """
        agents: [{id: slow, replies: [{duration: 2d}]}, {id: taped, cassette: c.jsonl}]
        flow:
          - {name: job, to: [slow, taped], message: hi, wait: false}
          - {kind: advance_time, advance_seconds: 259200}
          - {get: job, expect: {state: completed}}
          - {to: [slow, taped], message: something else, wait: false}
        """
    run = Run(scenario, "--ignore", "$.configuration")
    assert run.statuses == ["passed"] * 6 + ["failed"] and "something else" in run.message("4. → taped")
    calls = rows("calls", "peer", "method", "at", "response")
    ((started, polled),) = [call[2:] for call in calls if call[:2] == ("slow", "GetTask")]
    moved = datetime.fromisoformat(polled["status"]["timestamp"]) - datetime.fromisoformat(started)
    assert moved.total_seconds() > 47 * 3600


def test_the_clock_moves_past_an_agent_that_waits_for_another():
    scenario = """
        agents: [{id: front, replies: [{delegate: back}]}, {id: back, replies: [{duration: 1h, text: done}]}]
        flow:
          - {name: job, to: front, message: go, wait: false}
          - advance: 30m
          - {get: job, expect: {state: working}}
          - advance: 31m
          - {get: job, expect: {state: completed, response_contains: done}}
        """
    assert Run(scenario, "--timeout", "4").code == 0


def test_a_cassette_without_a_card_is_called_as_it_was_recorded():
    cassette_of(send(task("COMPLETED", "Paper."), path="/a2a"))
    assert Run("{agents: [{id: shop, cassette: c.jsonl}], flow: [{to: shop, message: hi}]}").code == 0
    assert rows("delegations", "peer", "reply") == [("shop", "Paper.")]


def test_an_observer_gets_each_outcome_with_no_secret_and_hooks_see_the_run():
    written(
        "hooks.py",
        """
        def fine(traffic):
            assert len(traffic.query("delegations")) == 1
        def complains(traffic):
            return [f"{row['peer']} was called" for row in traffic.query("delegations")]
        def broken(traffic):
            raise KeyError(__import__("os").environ["TILL"])
        def counts(traffic):
            print("this is no JSON")
            return 1
        def gives_up(traffic):
            __import__("pytest").fail("no")
        """,
    )
    with scripted(fetch_card(card()), send(task("COMPLETED"))) as auditor:
        run = Run(
            f"""
            agents:
              - {{id: shop, headers: {{X-Till: "${{TILL}}"}}}}
              - {{id: auditor, role: observer, url: "{auditor.url}"}}
            flow: [{{from: user, to: shop, message: the code is till-7731-code}}]
            hooks: [hooks.py:fine, hooks.py:complains, hooks.py:broken, hooks.py:counts, hooks.py:gives_up]
            """,
            "--output=report.md",
            env={"TILL": "till-7731-code"},
        )
    copy = json.loads(auditor.received[-1].body)["params"]["message"]["parts"][1]["data"]
    assert (copy["caller"], copy["peer"], copy["state"]) == ("user", "shop", "completed")
    assert run.statuses == ["passed", "passed", "passed", "failed", "error", "failed", "failed"]
    assert run.message("hook hooks.py:complains") == "shop was called" and "hooks.py:7" in run.checks[-3]["message"]
    Path("scenario.yaml").unlink()
    assert b"till-7731-code" not in on_disk() + auditor.received[-1].body


def test_an_external_agent_is_probed_around_the_recording(agent):
    run = Run(
        f"""
        agents: [{{id: peer, runtime: external, url: "{agent("js")}"}}]
        flow: [{{to: peer, message: echo hi, expect: {{response_contains: hi}}}}]
        """,
        "--probe-external",
    )
    assert run.code == 0 and len([check for check in run.checks if check["name"].startswith("probe peer")]) > 20
    assert len(rows("delegations")) == 1


def test_a_short_header_is_hidden_where_it_is_repeated_or_else_warned_of():
    scenario = """
        agents: [{id: shop, headers: {X-Till: "${TILL}", X-Door: sesame}}]
        flow: [{to: shop, message: the code is k9x2z}]
        """
    run = Run(scenario, env={"TILL": "k9x2z"})
    Path("scenario.yaml").unlink()
    assert run.code == 0 and b"k9x2z" not in on_disk() and "X-Door is too short" in run.log
