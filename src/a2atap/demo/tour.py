"""The steps of `a2atap demo`, each of which runs a command that a user could type."""

import os
import secrets
import shlex
import sys
from pathlib import Path

from rich.console import Console
from rich.text import Text

from a2atap.demo.processes import agents, free_ports, run_a2atap
from a2atap.query.sources import CALLS, DELEGATIONS, MODEL_CALLS
from a2atap.store.read.recording import Recording
from a2atap.ui.terminal import style
from a2atap.util.errors import Unavailable
from a2atap.util.process.own_modules import module_command

_STOPPED_FOR_REPLAY = ("flights", "hotels", "model")
_ASSERTIONS = (
    'exactly 1 delegation where peer == "flights"',
    'every delegation has state == "completed"',
    'every task where peer == "hotels" has states through ["input-required", "completed"]',
    'delegation where peer == "flights" before delegation where peer == "hotels"',
    'no call where peer != "flights" and sent contains env("FLIGHTS_API_KEY")',
    "sum(input_tokens) < 1000 over model_calls",
)


def tour(db: Path, viewer_flags: list[str]) -> None:
    """With `viewer_flags`, such as --tui, the tour ends after the recording, which the user has then seen."""
    out = style.console()
    os.environ["FLIGHTS_API_KEY"] = f"demo-{secrets.token_hex(12)}"
    os.environ |= dict.fromkeys(("NO_PROXY", "no_proxy"), "127.0.0.1")
    ports = free_ports("planner", *_STOPPED_FOR_REPLAY)
    peer_flags = [word for name, port in ports.items() for word in ("--reverse", f"{name}=http://127.0.0.1:{port}")]
    trip = ["--", *module_command("a2atap.demo.trip", str(ports["planner"]))]

    cassette = db.with_name(f"{db.stem}-demo.jsonl")

    _say(out, "a2atap records a planner, which asks a scripted model what to delegate to two A2A agents.")
    with agents({name: ports[name] for name in _STOPPED_FOR_REPLAY}):
        record = ["record", "--capture", "model", *peer_flags, "--cassette", str(cassette)]
        _run(out, db, [*record, *viewer_flags], trip)
        if viewer_flags:
            return
        run = _run_that_recorded(db, f"http://127.0.0.1:{ports['flights']}")
    _say(out, "This is what was said, and how many tokens it took.")
    _run(out, db, ["show", "--run", str(run)])
    _say(out, "Assertions check that behaviour. They can even tell who got an API key, which was never stored.")
    _run(out, db, ["assert", "--run", str(run), *_ASSERTIONS])
    _say(out, "Now the model and the peers are stopped. The planner runs again, offline, against the cassette.")
    _run(out, db, ["replay", str(cassette), "--offline", "--quiet"], [*trip, "--directly"])
    _suggest(out, db, run)


def _run_that_recorded(db: Path, url: str) -> int:
    """Returns the demo's own run, which is not the latest if another process has recorded into the file meanwhile."""
    with Recording.open(db, "all") as recording:
        return max(run.number for run in recording.runs if any(peer.url == url for peer in run.setup.peers))


def _say(out: Console, sentence: str) -> None:
    out.print(Text(f"\n{sentence}", "bold"))


def _command_line(db: Path, words: list[str]) -> str:
    is_default = db == Path(os.environ.get("A2ATAP_DB") or "a2atap.db")
    return shlex.join(["a2atap", *words, *([] if is_default else ["--db", str(db)])])


def _run(out: Console, db: Path, words: list[str], command: list[str] | None = None) -> None:
    shown = shlex.join(["python" if word == sys.executable else word for word in command or ()])
    typed = f"{_command_line(db, words[:3])} ..." if words[0] == "assert" else f"{_command_line(db, words)} {shown}"
    out.print(style.plain(f"$ {typed}".rstrip(), style.FAINT), soft_wrap=True)
    out.file.flush()
    if code := run_a2atap(*words, "--no-config", "--db", str(db), *(command or ())):
        if "--tui" in words and code > 128:  # the user left before the trip was over
            return
        raise Unavailable(f"the demo stopped, because `a2atap {words[0]}` ended with exit code {code}.")


def _suggest(out: Console, db: Path, run: int) -> None:
    with Recording.open(db, run) as recording:
        asked = next(recording.rows(DELEGATIONS, peer="hotels"))["id"]
        streamed = next(recording.rows(CALLS, peer="flights", method="SendStreamingMessage"))["id"]
        prompted = list(recording.rows(MODEL_CALLS))[-1]["id"]
    suggestions = {
        _command_line(db, ["web", "--run", str(run)]): "explore the run in a browser",
        _command_line(db, ["tui", "--run", str(run)]): "the same in the terminal",
        _command_line(db, ["show", asked]): "a delegation, with its timeline",
        _command_line(db, ["show", prompted]): "a model call, with its prompt and reply",
        _command_line(db, ["show", streamed, "--raw"]): "the bytes of a stream, redacted",
        _command_line(db, ["query", "transitions", "--run", str(run)]): "every change of a task's state",
        _command_line(db, ["assert", "--run", str(run), "no delegation where turns > 1"]): "an assertion that fails",
        "a2atap record -- python my_agent.py": "record your own agent",
    }
    _say(out, "Try next:")
    # In a clone, `make demo` leaves the command in a virtual environment that is not on the user's PATH.
    prefix = os.environ.get("A2ATAP_DEMO_PREFIX", "uv run " if "UV" in os.environ else "")
    width = max(map(len, suggestions))
    for line, purpose in suggestions.items():
        out.print(
            Text.assemble((f"  {prefix}{line:<{width}}", style.ID), (f"  # {purpose}", style.FAINT)), soft_wrap=True
        )
