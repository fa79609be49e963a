"""`a2atap replay`."""

from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from a2atap.cli import tap_options
from a2atap.cli.commands.inspect.tui import run_under_tui
from a2atap.cli.isolate_option import Isolate
from a2atap.cli.live_tap import TapFlags
from a2atap.cli.option_groups import with_option_groups
from a2atap.cli.options import Ignore
from a2atap.cli.settings import is_from_settings
from a2atap.model.fingerprints import BLANK_MARK
from a2atap.ui.terminal.progress import StageProgress
from a2atap.util.errors import BadInput, Exit

if TYPE_CHECKING:
    from a2atap.cassette.moving import Move
    from a2atap.model.cassettes import Cassette
    from a2atap.replay.replayer import Replayer
    from a2atap.server.session import SessionResult
    from a2atap.ui.terminal.live.log import LiveLog

_RULE_NOT_STORED = "was recorded with a --redact rule that was not stored, since the rule contains a secret."


class OnMiss(StrEnum):
    FAIL = "fail"
    FORWARD = "forward"
    RECORD = "record"


class Mode(StrEnum):
    REVERSE = "reverse"
    FORWARD = "forward"
    PROXY = "proxy"

    @property
    def stored_name(self) -> str:
        """The mode's name in recordings and cassettes, which call a reverse proxy "forward"."""
        return "proxy" if self is Mode.PROXY else "forward"


@with_option_groups
def replay(
    ctx: typer.Context,
    tap: TapFlags,
    path: Annotated[
        Path,
        typer.Argument(
            metavar="CASSETTE", help="The cassette to replay, as written by `record --cassette` or `export`."
        ),
    ],
    speed: Annotated[
        float,
        typer.Option(
            metavar="X",
            help="Set the playback speed: 1 keeps the recorded timing, 10 is ten times faster, and 0 never waits.",
        ),
    ] = 0,
    ignore: Ignore = None,
    live: tap_options.Live = None,
    on_miss: Annotated[
        OnMiss,
        typer.Option(
            help="Choose what happens to a call that is not in the cassette: `fail` returns an error, "
            "`forward` calls the real peer, and `record` also adds that call to the cassette."
        ),
    ] = OnMiss.FAIL,
    strict: Annotated[
        bool,
        typer.Option("--strict", help="Fail if a recorded call is never made, or is made more often than recorded."),
    ] = False,
    offline: Annotated[
        bool,
        typer.Option(
            "--offline",
            help="Refuse the kinds of call that the cassette didn't capture, such as model calls. "
            "Without this flag, a forward proxy passes them on to their real servers.",
        ),
    ] = False,
    isolate: Isolate = False,
    name: tap_options.MovedPeers = None,
    mode: Annotated[
        Mode | None,
        typer.Option(
            help="Run as a reverse proxy, with a listener for each peer (`reverse`, also spelled `forward`), "
            "or as a forward proxy (`proxy`). [default: as recorded]"
        ),
    ] = None,
    record_reactions: Annotated[bool, typer.Option("--record-reactions", hidden=True)] = False,  # for chaos
) -> None:
    """Answer your agent's calls from a cassette, without the real peers.

    Exits 1 if a call matches nothing in the cassette.
    """
    if tap.tui and not tap.controlled:
        run_under_tui(tap.db)
    from a2atap.cassette.moving import find_moves, has_peer, moved
    from a2atap.cassette.reader import read_cassette
    from a2atap.pipeline.options import PipelineOptions
    from a2atap.replay.replayer import Replayer, replay_setup
    from a2atap.server.config import parse_peers

    if not 0 <= speed < float("inf"):
        raise BadInput(f"--speed {speed} must be a finite number, 0 or more.")
    if offline and on_miss is not OnMiss.FAIL:
        raise BadInput(f"--on-miss {on_miss} calls real peers, and --offline forbids that.")
    with StageProgress("Reading the cassette"):
        cassette = read_cassette(path)
    # What the cassette already has, as it does a project's settings, can't be the rule that it lacks.
    new_rules = {*(tap.redact or ()), *(tap.secret_env or ())} - {*cassette.setup.redact, *cassette.setup.secret_env}
    lacks_a_rule = BLANK_MARK in cassette.setup.redact and not new_rules
    if lacks_a_rule and (on_miss is OnMiss.RECORD or record_reactions):
        raise BadInput(
            f"{path} {_RULE_NOT_STORED}\nPass that rule again, or the secret would be added to the cassette."
        )
    named = [peer for value in name or () for peer in parse_peers([value], "--name")]
    if is_from_settings(ctx, "name"):  # a project names all its peers, and a cassette may have only some
        named = [peer for peer in named if has_peer(cassette, peer.name)]
    moves = find_moves(cassette, named)
    served = moved(cassette, moves)
    setup = replay_setup(served, tap.redact or (), tap.secret_env or (), tap.mask or ())
    setup = replace(setup, mode=mode.stored_name) if mode else setup
    if setup.mode != "proxy" and is_from_settings(ctx, "ignore_host"):
        tap = replace(tap, ignore_host=None)
    live_kinds = frozenset(tap_options.call_kinds(live))
    with StageProgress("Indexing the cassette"):
        replayer = Replayer(served, setup, speed=speed, ignore=ignore or (), strict=strict, live=live_kinds)
    options = PipelineOptions(
        replayer=replayer,
        live=live_kinds,
        forwards_misses=on_miss is not OnMiss.FAIL,
        forwards_model_misses=record_reactions,
        passes_others=setup.mode == "proxy" and not (offline or isolate),
        isolates=isolate,
    )

    log = tap.log(replaying=path)
    if lacks_a_rule:
        log.warn(f"{path} {_RULE_NOT_STORED} Pass that rule again if your client still sends the secret.")
    if not cassette.is_whole:
        log.warn(f"{path} is from a run that lost calls.")
    with tap.running(setup, options, log) as (ended, results):
        if on_miss is OnMiss.RECORD and results.forwarded and ended.is_whole:
            _extend_cassette(cassette, replayer, moves, tap.db, ended, log)
        elif record_reactions and results.forwarded and ended.is_whole:
            with StageProgress("Saving the cassette"):
                _add_reactions(cassette, replayer, tap.db, ended)
        errors = results.errors()
        for warning in results.warnings() + results.idle_rule_warnings() + errors:
            log.warn(warning)
    if not ended.is_whole:
        code = Exit.UNAVAILABLE
    elif errors:
        code = Exit.CHECK_FAILED
    else:
        code = Exit.OK
    raise typer.Exit(ended.command_code or code)


def _extend_cassette(
    cassette: "Cassette", replayer: "Replayer", moves: "list[Move]", db: Path, result: "SessionResult", log: "LiveLog"
) -> None:
    """Add the calls that went to real peers to the cassette, for --on-miss record."""
    from a2atap.cassette.moving import moved
    from a2atap.cassette.saving import save_cassette
    from a2atap.store.read.cassettes import as_cassette
    from a2atap.store.read.recording import Recording
    from a2atap.util.text import pluralize

    with StageProgress("Saving the cassette"), Recording.open(db, result.run) as recording:
        this_run = moved(as_cassette(recording), [move.reversed() for move in moves])
        exchanges, captured = (
            [*map(replayer.in_recorded_terms, each)] for each in (this_run.exchanges, this_run.captured)
        )
        live = set(cassette.setup.capture) - replayer.replayed_kinds
        extended = cassette.extended_by(replace(this_run, exchanges=exchanges, captured=captured), live)
        added = len(extended.exchanges) + len(extended.captured) - len(cassette.exchanges) - len(cassette.captured)
        warning = save_cassette(extended, Path(cassette.name), failure=result.failure) if added else None
    if warning:
        log.warn(warning)
    else:
        log.say(f"Added {pluralize(added, 'call')} to {cassette.name}.")


def _add_reactions(cassette: "Cassette", replayer: "Replayer", db: Path, result: "SessionResult") -> None:
    """Add the real model's answers to the cassette. Under a fault they count even if the command failed."""
    from a2atap.cassette.reactions import with_reactions
    from a2atap.cassette.writer import write_cassette
    from a2atap.store.read.cassettes import as_cassette
    from a2atap.store.read.recording import Recording

    with Recording.open(db, result.run) as recording:
        this_run = as_cassette(recording)
    extended = with_reactions(
        cassette, replace(this_run, captured=[*map(replayer.in_recorded_terms, this_run.captured)])
    )
    if len(extended.captured) > len(cassette.captured):
        write_cassette(extended, Path(cassette.name))
