"""Cases for the `version` rules."""

from lint.cases.steps import DONE, OLD_TASK, call, interface, old_card, old_send, served, versioned

from support.traffic import (
    card,
    error,
    fetch_card,
    result,
    send,
)

CASES = {
    "version/missing-header": (
        [send(error(-32009), headers={})],
        "means 0.3",
        [fetch_card(card(), headers={}), send(DONE, headers={}, path="/?A2A-Version=1.0")],
    ),
    "version/mismatch": (
        [old_send(headers={"A2A-Version": "1.0"})],
        "written in 0.3",
        [old_send(headers={"A2A-Version": "0.3"})],
    ),
    "version/undeclared": ([served(), old_send()], 'declares ["1.0"]', [old_card(protocolVersion="0.2.6"), old_send()]),
    "version/refused": ([send(error(-32009))], '"1.0"', [send(error(-32603))]),
    "version/declared-unserved": ([served(), send(error(-32601))], "MethodNotFound", [served(), send(DONE)]),
    "version/unsupported-served": (
        [served(), versioned("1.7")],
        '"1.7"',
        [served(**interface(version="1.7")), versioned("1.7")],
    ),
    "version/undeclared-served": ([old_card(), send(DONE)], 'only ["0.3"]', [served(), send(DONE)]),
    "version/malformed": ([served(**interface(version="v1"))], '"v1"', [old_card()]),
    "version/patch-number": ([versioned("1.0.0")], '"1.0.0"', [old_card(protocolVersion="0.3.0")]),
    "version/unstated": ([old_card(protocolVersion=None)], "no protocolVersion", [old_card()]),
    "version/old-layout": ([old_card(protocolVersion="1.0")], '"1.0"', [served()]),
    "version/obsolete": ([call("tasks/send", {"id": "t1"}, {"id": "t1"}, headers={})], '"tasks/send"', [old_send()]),
    "version/mixed-shapes": ([send(result(OLD_TASK))], "shape of 0.3", [old_send()]),
    "version/leftover-field": (
        [send(DONE | {"kind": "task"})],
        "result.task.kind",
        [send(DONE | {"metadata": {"kind": "task"}})],
    ),
    "version/none-in-common": (
        [fetch_card(card(), headers={})],
        'versions ["1.0"]',
        [fetch_card(card(), headers={}), send(DONE)],
    ),
}
