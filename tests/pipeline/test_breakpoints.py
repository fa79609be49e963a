"""Breakpoints in the pipeline, with no server: the policy, lint, the bound, and secrets that span events."""

import asyncio
import json
import zlib
from dataclasses import replace
from functools import partial

import pytest

from a2atap.http.framing import Framer
from a2atap.model.response_stream import as_stream
from a2atap.pipeline.breakpoints import registry
from a2atap.policy.evaluation import Policy
from a2atap.policy.manifest import read_manifest
from a2atap.protocol.decode import framers
from a2atap.rewrite.rewriter import Rewriter
from a2atap.util.errors import BadInput
from support.pipeline import body_of, in_process_tap
from support.policies import manifest, rule
from support.recordings import on_disk, rows
from support.traffic import bearer, lifecycle, send, stream, task, update
from support.waiting import wait_for

DONE = send(task("COMPLETED", "booked"), "book")


def tap_with(breakpoint, **options):
    rewriter = Rewriter(["peer"], print)
    breakpoints = registry.BreakpointRegistry(rewriter.reader, print)
    breakpoints.add(breakpoint)
    return in_process_tap(rewriter=rewriter, breakpoints=breakpoints, **options)


def play(tap, step, edit=lambda text: text, fault=None, at=None):
    """Makes a call, and edits each held item, or injects `fault` at the event `at`. Returns the reply's body."""
    breakpoints = tap.pipeline.options.breakpoints

    async def collect():
        return body_of([part async for part in as_stream(await tap.handle(step))])

    async def run():
        call = asyncio.create_task(collect())
        while not call.done():
            await asyncio.sleep(0.001)
            for number, item in list(breakpoints.held.items()):
                if fault and item.event == at:
                    breakpoints.inject(number, fault)
                else:
                    assert breakpoints.release(number, edit(item.content.detail["body"])) is None
        return call.result()

    return asyncio.run(asyncio.wait_for(run(), 20))


def test_an_edit_is_judged_by_the_policy():
    policy = Policy(read_manifest(manifest(rule("snapshot.text", "contains", "wire"))))
    with tap_with("request", policy=policy, enforces=True) as tap:
        assert b"booked" in play(tap, DONE)
        assert b"stopped this call" in play(tap, DONE, lambda text: text.replace("book", "wire money"))
    assert len(tap.sent) == 1


def test_an_edited_reply_is_judged_by_the_policy():
    policy = Policy(read_manifest(manifest(rule("snapshot.reply", "contains", "wire"), at="post_tool_call")))
    with tap_with("reply", policy=policy, enforces=True) as tap:
        assert b"booked" in play(tap, DONE)
        assert b"wire money" not in play(tap, DONE, lambda text: text.replace("booked", "wire money"))


def test_a_secret_that_is_learnt_while_a_call_is_open_stays_scrubbed():
    secret = "sk-live-4f9c2b7d81e3a6059d"
    step = stream(lifecycle("a"), f"book {secret}")
    step = replace(step, reply_headers=step.reply_headers | {"X-Echo": secret})

    async def run(tap):
        breakpoints, call = tap.pipeline.options.breakpoints, asyncio.create_task(tap.handle(step))
        while not breakpoints.held:
            await asyncio.sleep(0.001)
        breakpoints.release(1, breakpoints.item(1).content.detail["body"].replace(secret, "it"))
        parts = await call
        await anext(parts)
        await tap.pipeline.settle()
        assert secret.encode() in on_disk()
        tap.pipeline.add_secrets([], [secret])
        await asyncio.to_thread(wait_for, lambda: secret.encode() not in on_disk(), "the scrubber")
        assert [part async for part in parts]

    with tap_with("request") as tap:
        asyncio.run(run(tap))
    assert secret.encode() not in on_disk()


@pytest.mark.parametrize(("is_stream", "at"), [(False, None), (False, 1), (True, None), (True, 1), (True, 3)])
def test_each_kind_of_action_works_at_each_place(is_stream, at):
    effects = {
        "error=TaskNotFound": b"-32001",
        "state=rejected": b"TASK_STATE_REJECTED",
        "text=forged": b"forged",
        "quirk=multiline": b' "result": {\n',
    }
    with tap_with("") as tap:
        for id, (fault, effect) in enumerate(effects.items()):
            step = stream(lifecycle("a", id=f"t{id}")) if is_stream else send(task("COMPLETED", "a", id=f"t{id}"))
            assert effect in play(tap, step, fault=fault, at=at)
    assert rows("calls", "rewritten") == list(effects)


def gzipped(step, events_in_first_chunk=1):
    packer, first = zlib.compressobj(wbits=31), b"".join(step.chunks[:events_in_first_chunk])
    plain = [first, *step.chunks[events_in_first_chunk:]]
    chunks = [*(packer.compress(each) + packer.flush(zlib.Z_SYNC_FLUSH) for each in plain), packer.flush()]
    return replace(step, chunks=chunks, reply_headers=step.reply_headers | {"Content-Encoding": "gzip"})


def test_a_compressed_stream_is_decompressed_only_if_it_is_changed_before_it_begins():
    plain, seen = stream(lifecycle("one")), []
    with tap_with("reply") as tap:
        assert play(tap, gzipped(plain), lambda text: seen.append(text)) == gzipped(plain).reply_bytes
        assert len(seen) == len(plain.chunks)
        edited = play(tap, gzipped(plain, len(plain.chunks)), lambda text: text.replace('"one"', '"uno"'))
        assert b'"uno"' in edited and edited.startswith(plain.chunks[0]) and edited.endswith(plain.chunks[-1])
        assert b"-32001" in play(tap, gzipped(plain), fault="error=TaskNotFound", at=1)
        assert play(tap, gzipped(plain), fault="drop", at=2) == gzipped(plain).chunks[0]
        for change in ({"edit": lambda text: text.replace('"one"', '"uno"')}, {"fault": "corrupt", "at": 2}):
            with pytest.raises(BadInput, match="compressed"):
                play(tap, gzipped(plain), **change)


def test_an_event_past_the_limit_passes_whole(monkeypatch):
    monkeypatch.setattr(framers, "Framer", partial(Framer, limit=1000))
    step = stream(lifecycle("short", "long" * 1000, "after"))
    whole = step.reply_bytes
    with tap_with("reply") as tap:
        for size in (100, len(whole)):
            cut = replace(step, chunks=[whole[start : start + size] for start in range(0, len(whole), size)])
            assert play(tap, cut) == whole
            assert play(tap, gzipped(cut)) == gzipped(cut).reply_bytes
        assert play(tap, step, lambda text: text and text.replace("short", "brief")).endswith(
            b"".join(step.chunks[-3:])
        )


def test_past_the_bound_calls_pass(monkeypatch):
    monkeypatch.setattr(registry, "MAX_HELD", 0)
    with tap_with("") as tap:
        assert play(tap, DONE, lambda text: text.replace("book", "x")) == DONE.reply_bytes


def test_a_secret_that_spans_events_is_not_shown_and_survives_edits():
    secret, seen = "sk-live-4f9c2b7d81e3a6059d", []
    step = stream(lifecycle(f"key {secret[:12]}", f"{secret[12:]} end"), headers=DONE.headers | bearer(secret))

    def edit(text):
        seen.append(text)
        return text.replace('"a1"', '"a2"')

    with tap_with("reply") as tap:
        assert json.dumps(secret[12:])[1:-1].encode() in (body := play(tap, step, edit))
    assert secret[:12].encode() in body and b"redacted" not in body and b'"a2"' in body
    assert secret[:12] not in "".join(seen) and secret[12:] not in "".join(seen)


def test_lint_does_not_blame_the_peer_for_a_burst_that_a_breakpoint_may_have_caused():
    def burst(said, id):
        updates = [update(state, id, second=second) for state, second in (("WORKING", 3), ("COMPLETED", 9))]
        return stream([{"task": task("SUBMITTED", id=id, second=0)}, *updates], said)

    with tap_with('reply when text == "held"') as tap:
        play(tap, burst("held", "t1"))
        play(tap, burst("free", "t2"))
    assert [call for call, rule in rows("findings", "call", "rule") if rule == "stream/buffered"] == ["c2"]


def test_lint_does_not_blame_the_client_for_an_edit():
    broken = send(task("COMPLETED", "booked"), "book")
    del broken.request["params"]["message"]["messageId"]
    with tap_with('request when text == "edit me"') as tap:
        play(tap, send(task("COMPLETED"), "edit me"), lambda _: json.dumps(broken.request))
        play(tap, broken)
    assert {call for call, side in rows("findings", "call", "side") if side == "client"} == {"c2"}
