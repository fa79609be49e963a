"""What `send` prints of a reply."""

import shlex

from support.cli import a2atap
from support.scripted import scripted
from support.traffic import card, fetch_card, lifecycle, send, stream, task

KEY = "sekrit-12345"


def remarks_on(reply):
    with scripted(fetch_card(card()), send(reply)) as peer:
        return a2atap("send", peer.url, "hi", "--header", f"X-Api-Key: {KEY}").stderr


def test_a_credential_is_masked_in_a_task_id_and_in_a_state():
    assert "--task '[redacted]'" in remarks_on(task("INPUT_REQUIRED", id=KEY))
    assert KEY not in remarks_on(task("WORKING", status={"state": KEY}))


def test_the_flag_to_answer_with_can_be_pasted_into_a_shell():
    task_id = "t1; touch 'owned'"
    hint = remarks_on(task("INPUT_REQUIRED", id=task_id)).partition("Answer it with")[2]
    assert shlex.split(hint) == ["--task", task_id]


def test_a_credential_that_is_streamed_in_pieces_is_masked_and_the_rest_comes_whole():
    with scripted(fetch_card(card()), stream(lifecycle("it is sek", "rit-1", "2345, yes", " or sek"))) as peer:
        done = a2atap("send", peer.url, "hi", "--stream", "--header", f"X-Api-Key: {KEY}")
    assert done.stdout.startswith("it is [redacted], yes or sek\n")
