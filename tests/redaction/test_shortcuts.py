"""Each shortcut in redaction gives the same result as the long way."""

import base64
import json
import random
import time
from itertools import pairwise
from unittest import mock
from urllib.parse import quote

import pytest

from a2atap.model.runs import RunConfig
from a2atap.model.traffic import EndReason, Exchange, Frame, FrameKind, RecordedResponse, Request
from a2atap.redaction import bodies, scanner
from a2atap.redaction.late.news import ANYTHING, News
from a2atap.redaction.late.samples import SampleSearch, sample_of
from a2atap.redaction.redactor import Redactor
from a2atap.redaction.rules import RedactionRules
from a2atap.store.write.ingest import IngestPipeline
from support.recordings import DB, on_disk, rows
from support.traffic import JSON, bearer, chunk, encode, message, result, rpc, send, stream, subscribe, task

SECRETS = ["Zx81kQ7vB2nM5pL0aS9dF4gH", "sk/7f3a+91c2d4e8", "9f8e7d6c5", "pässwörd-€-4411-abcd", 'q"7\\x91c2d4e8aa55}']
SECRETS += ["ends}in}braces}4411}"]
FILLERS = ["", "ok", " and so on, ", "it leaves at 09:40.", "Zx", "line\n", "api_key: ", "u:p4ssw0rd99", "@db:5432"]


def new_redactor(*secrets):
    redactor = Redactor(RedactionRules(), b"salt")
    for secret in secrets:
        redactor.secret_registry.hide(secret)
    return redactor


def texts_with(secret, chance):
    """Some texts that may add up to the secret, or to its beginning."""
    written = chance.choice([secret, secret, quote(secret), secret[: chance.randrange(len(secret))], ""])
    cuts = sorted(chance.choices(range(len(written) + 1), k=chance.choice((0, 1, 1, 3))))
    texts = [written[start:end] for start, end in pairwise([0, *cuts, len(written)])]
    texts[0] = chance.choice(FILLERS) + texts[0]
    texts[-1] += chance.choice(("", chance.choice(FILLERS)))
    return texts


def file_part(text, chance):
    padding = b"\0\xff\xc3\xa9"
    content = chance.choice((b"", padding)) + text.encode() + chance.choice((b"", padding))
    return {"raw": base64.b64encode(content).decode()}


def exchange_with(secret, chance, forms=("text",) * 6 + ("file", "data")):
    """A call that may have the secret in one of many places."""
    texts, form = texts_with(secret, chance), chance.choice(forms)
    make = {
        "text": lambda text: {"text": text},
        "file": lambda text: file_part(text, chance),
        "data": lambda text: {"data": {"note": text}},
    }
    parts, is_ascii = [make[form](text) for text in texts], chance.random() < 0.3

    def body(document, form=FrameKind.BODY):
        data = json.dumps(document, ensure_ascii=is_ascii).encode()
        return Frame(0, b"data: %s\n\n" % data if form is FrameKind.SSE else data, form)

    def event(artifact, part):
        update = chunk("", artifact)
        update["artifactUpdate"]["artifact"]["parts"] = [part]
        return body({"result": update}, FrameKind.SSE)

    said, headers, whole = message("hello there", messageId="m"), JSON, "".join(texts)
    frames = [body({"result": {"task": task("COMPLETED", "all is well")}})]
    match chance.choice(("request", "reply", "reply", "stream", "interleaved", "header", "not JSON")):
        case "request":
            said["parts"] = parts
        case "reply":
            history = chance.choice(([], [said], [said | {"taskId": "t1"}]))
            artifacts = [{"artifactId": "a", "parts": parts}]
            frames = [body({"result": {"task": task("COMPLETED", artifacts=artifacts, history=history)}})]
        case "stream":
            frames = [event("a", part) for part in parts]
        case "interleaved":
            frames = [each for part in parts for each in (event("a", part), event("b", {"text": "in between"}))]
        case "header":
            headers = JSON | {"X-Note": whole}
        case _:
            frames = [Frame(0, ("{" + whole).encode(chance.choice(("utf-8", "utf-8", "utf-16"))))]
    request = Request("POST", "http://peer/", tuple(headers.items()), body(rpc("SendMessage", {"message": said})).data)
    return Exchange("peer", 0, request, RecordedResponse(0, 200, (), frames), None, EndReason.OK, 1)


@pytest.mark.parametrize("secret", SECRETS)
def test_a_sample_rules_out_only_the_calls_that_a_late_secret_leaves_unchanged(secret):
    chance, ruled_out, changed = random.Random(1), 0, 0
    for _ in range(300):
        redactor = new_redactor()
        stored = redactor.exchange(redactor.exchange(exchange_with(secret, chance)))
        sample, news = sample_of(stored, redactor.bodies), redactor.secret_registry.news
        before = news.count
        redactor.secret_registry.hide(secret)
        is_changed = redactor.exchange(stored) != stored
        changed += is_changed
        if sample is not None and not SampleSearch(news.since(before)).may_be_in(sample):
            ruled_out += 1
            assert not is_changed, stored
    assert changed > 50 and (ruled_out > 30 or len(secret) < 15 or '"' in secret)


@pytest.mark.parametrize("others", [0, 40])
@pytest.mark.parametrize("secret", SECRETS)
def test_skipping_what_looks_clean_changes_nothing(secret, others):
    chance = random.Random(2)
    secrets = [secret, *(base64.urlsafe_b64encode(chance.randbytes(18)).decode() for _ in range(others))]
    exchanges = [exchange_with(secret, chance) for _ in range(80)]
    quick = list(map(new_redactor(*secrets).exchange, exchanges))
    with (
        mock.patch.object(bodies.BodyRedactor, "is_plainly_clean", return_value=False),
        mock.patch.object(bodies, "has_sign", bool),
        mock.patch.object(scanner, "has_sign", bool),
        mock.patch.object(RedactionRules, "may_have_credential_name", return_value=True),
    ):
        assert quick == list(map(new_redactor(*secrets).exchange, exchanges))
    assert quick != exchanges


def test_the_scanner_finds_nothing_in_a_text_that_it_rules_out():
    scraps = ["09:40", " ", "=", ":", "a", "curl -u ann:", "jdbc:oracle:thin:scott/", ";jsessionid=", "Cookie: a=", "?"]
    scraps += ["Bearer ", "https://h/hooks/", "@db:1", "pwd", "k%65y", SECRETS[0]]
    chance, long_way, ruled_out = random.Random(4), scanner.Scanner(new_redactor().credentials._certainty, bool), 0
    may_find = new_redactor().credentials.scanner.may_find
    for _ in range(3000):
        if not may_find(text := "".join(chance.choices(scraps, k=chance.randint(1, 4)))):
            ruled_out += 1
            with mock.patch.object(scanner, "has_sign", bool):
                assert (long_way.find(text), long_way.open_start(text)) == ([], None), text
    assert ruled_out > 300


@pytest.mark.parametrize("secret", SECRETS)
def test_a_binary_file_is_redacted_as_if_it_were_read_as_utf_8(secret):
    chance = random.Random(3)
    exchanges = [exchange_with(secret, chance, forms=["file"]) for _ in range(60)]
    quick, slow = new_redactor(secret), new_redactor(secret)
    slow.secret_registry.seeks_only_ascii = False
    assert list(map(quick.exchange, exchanges)) == list(map(slow.exchange, exchanges)) != exchanges


def test_a_binary_file_loses_a_secret_beyond_ascii_that_a_later_field_shows():
    secret = SECRETS[3]
    part = {"raw": base64.b64encode(b"\0\xff" + secret.encode()).decode()}
    body = encode(rpc("SendMessage", {"message": message("", parts=[part], metadata={"password": secret})}))
    redacted = json.loads(Redactor(RedactionRules(), None).request(Request("POST", "http://peer/", (), body)).body)
    assert base64.b64decode(redacted["params"]["message"]["parts"][0]["raw"]) == b"\0\xff[redacted]"


def test_news_that_is_no_longer_all_kept_may_be_anything():
    news = News()
    for number in range(5000):
        news.add(str(number))
    assert (sorted(news.since(4998)), news.since(5000), news.since(0)) == (["4998", "4999"], [], [ANYTHING])


class Run:
    """A recording whose scrubber makes a whole pass when it is told to."""

    def __init__(self):
        self.ingest = IngestPipeline(DB, RunConfig("record", ()), pytest.fail)

    def play(self, step, key=0, *, ends=True):
        request = Request("POST", "http://peer/", tuple(step.request_headers.items()), step.request_bytes)
        self.ingest.begin(key, "peer", time.time(), request, ())
        self.ingest.head(key, time.time(), 200, tuple(step.reply_headers.items()))
        self.ingest.data(key, time.time(), step.reply_bytes)
        if ends:
            self.ingest.end(key, time.time(), EndReason.OK, None)

    def scrubbed(self):
        """Returns how many calls were redacted again."""
        self.ingest.commit()
        with mock.patch.object(Redactor, "exchange", autospec=True, side_effect=Redactor.exchange) as redact:
            assert self.ingest._scrubber.finish()
        return redact.call_count


@pytest.fixture
def run():
    yield (run := Run())
    run.ingest.close(0)


def test_a_call_is_not_redacted_again_for_its_own_token(run):
    run.play(send(task("COMPLETED"), message("", parts=[{"raw": "AAEC"}]), headers=bearer(SECRETS[0])))
    assert run.scrubbed() == 0
    run.play(send(task("COMPLETED"), headers=bearer(SECRETS[1])))
    assert run.scrubbed() == 1


def test_among_fresh_tokens_only_the_call_that_quotes_one_is_redacted_again(run):
    tokens = [random.Random(number).randbytes(16).hex() for number in range(40)]
    run.play(send(task("COMPLETED", f"you will use {tokens[30]}")))
    counts = []
    for token in tokens:
        run.play(send(result({"task": task("COMPLETED", "all is well")}), headers=bearer(token)))
        counts.append(run.scrubbed())
    assert counts == [0] * 30 + [1] + [0] * 9
    assert tokens[30].encode() not in on_disk()


def test_a_call_that_was_open_when_a_secret_was_learnt_is_redacted_again_in_the_next_pass(run):
    head, rest = SECRETS[0][:4], SECRETS[0][4:]
    run.play(stream([chunk(f"it is {head}")]), "open", ends=False)
    run.ingest.learn_secrets(0, tuple(bearer(SECRETS[0]).items()), "")
    assert run.scrubbed() == 1
    run.ingest.redactor.partial_matches.clear()
    run.ingest.data("open", time.time(), stream([chunk(rest)]).reply_bytes)
    run.ingest.end("open", time.time(), EndReason.OK, None)
    run.ingest.learn_secrets(0, tuple(bearer(SECRETS[1]).items()), "")
    assert run.scrubbed() == 1 and rest.encode() not in on_disk()


@pytest.mark.parametrize("secret", [SECRETS[0], SECRETS[0] * 300], ids=["stays large", "becomes small"])
def test_a_late_secret_is_taken_out_of_a_large_request(run, secret):
    padding = "x" * (33_000 - len(secret))
    run.play(send(task("COMPLETED"), f"{secret} {padding}"))
    assert run.scrubbed() == 0
    run.play(send(task("COMPLETED"), headers=bearer(secret)))
    assert run.scrubbed() == 1 and SECRETS[0].encode() not in on_disk()
    assert rows("calls", "request")[0]["message"]["parts"][0]["text"].endswith(f"] {padding}")


@pytest.mark.parametrize("is_learnt_first", [True, False], ids=["before the subscription", "after it"])
@pytest.mark.parametrize("cut", [4, 18])
def test_a_late_secret_is_taken_out_of_the_subscription_that_resumes_a_stream(run, cut, is_learnt_first):
    head, rest = SECRETS[0][:cut], SECRETS[0][cut:]
    run.play(stream([chunk(f"it is {head}")]), ends=False)
    run.ingest.end(0, time.time(), EndReason.PEER_CLOSED, None)
    steps = [subscribe([chunk(f"{rest} indeed", append=True)]), send(task("COMPLETED"), headers=bearer(SECRETS[0]))]
    for step in reversed(steps) if is_learnt_first else steps:
        run.play(step)
        run.scrubbed()
    assert b" indeed" in on_disk() and rest.encode() not in on_disk()


def test_a_header_that_is_typed_later_is_hidden_in_the_earlier_calls(run):
    run.play(send(task("COMPLETED"), headers={"X-Badge": SECRETS[1]}))
    run.scrubbed()
    run.ingest.add_secrets(0, ["X-Badge"], [SECRETS[0]])
    assert run.scrubbed() == 1 and SECRETS[1].encode() not in on_disk()


def test_a_url_that_starts_like_json_loses_its_key(run):
    run.play(send(task("COMPLETED", statusUrl="{base}/tasks?token=sesame")))
    run.scrubbed()
    assert b"{base}/tasks?token=[redacted" in on_disk() and b"sesame" not in on_disk()
