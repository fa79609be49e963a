"""What `send` prints of a reply."""

import shlex

import pytest

from support.cli import a2atap
from support.sockets.scripted import scripted
from support.traffic import card, fetch_card, lifecycle, message, send, stream, task, update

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


@pytest.mark.parametrize(
    "texts, shown",
    [
        (["Blue", "paper"], "Blue\npaper\n"),
        (["Blue", " paper"], "Blue paper\n"),
        (["sekrit", "-12345"], "[redacted]\n"),
    ],
)
def test_separate_texts_are_not_run_together(texts, shown):
    reply = task("COMPLETED", artifacts=[{"artifactId": "a1", "parts": [{"text": text} for text in texts]}])
    with scripted(fetch_card(card()), send(reply)) as peer:
        assert a2atap("send", peer.url, "hi", "--header", f"X-Api-Key: {KEY}").stdout.startswith(shown)


@pytest.mark.parametrize(
    "texts, shown",
    [
        (["Five", " hund", "red", " sheets"], "Five hundred sheets\n"),
        (["Step one", "Step two", "All done"], "All done\n"),
    ],
)
def test_an_answer_in_status_messages_is_shown_whole(texts, shown):
    updates = [update("WORKING") for _ in texts]
    for each, text in zip(updates, texts, strict=True):
        each["statusUpdate"]["status"]["message"] = message(text, "AGENT")
    with scripted(fetch_card(card()), stream([{"task": task("WORKING")}, *updates, update("COMPLETED")])) as peer:
        assert a2atap("send", peer.url, "hi", "--stream").stdout.startswith(shown)
