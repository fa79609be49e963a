"""`a2atap lint`."""

from functools import partial

import typer

from a2atap.cli import client_options
from a2atap.cli.baseline_options import BaselineFlags, FailOn, Threshold
from a2atap.cli.manifest_options import ManifestFlags
from a2atap.cli.option_groups import with_option_groups
from a2atap.cli.options import (
    DEFAULT_DB,
    AllNotes,
    AllowEmpty,
    AsJson,
    CassetteOption,
    Db,
    Reports,
    RunOption,
    open_recording,
)
from a2atap.ui.terminal.progress import StageProgress

_JWKS_TIMEOUT = 30


@with_option_groups
def lint(
    baselines: BaselineFlags,
    manifest_flags: ManifestFlags,
    fail_on: FailOn = Threshold.ERROR,
    all_notes: AllNotes = False,
    jwks: client_options.Jwks = None,
    allow_empty: AllowEmpty = False,
    reports: Reports = None,
    db: Db = DEFAULT_DB,
    run: RunOption = None,
    cassette: CassetteOption = None,
    as_json: AsJson = False,
) -> None:
    """Find violations of the A2A protocol in a run.

    Each finding says what is wrong, which side is at fault, and how to fix it. Findings about calls that failed or
    lost an answer come first. Exits 1 if one is an error.
    """

    from a2atap.export import reports as writer
    from a2atap.model.checks import exit_code
    from a2atap.model.findings import Severity
    from a2atap.ui.terminal import documents, style
    from a2atap.ui.terminal.audit import Audit

    writer.check_suffixes(reports or ())
    accepted, manifests = baselines.read("lint"), manifest_flags.read()
    keys = []
    if jwks:
        from a2atap.client.card_review import read_keys

        with StageProgress("Fetching the keys"):
            keys = client_options.run_with_client(partial(read_keys, source=jwks), _JWKS_TIMEOUT)
    with StageProgress("Linting"), open_recording(db, run, cassette) as recording:
        audit = Audit(recording, keys, accepted, Severity(fail_on), allow_empty=allow_empty, manifests=manifests)
    with style.ignoring_broken_pipe():
        if as_json:
            documents.print_json_array(audit.as_json())
        else:
            audit.print(style.console(), all_notes=all_notes)
    audit.print_run_checks(style.console(stderr=True))
    writer.write_reports(writer.Report("lint", recording.name, audit.checks), reports or ())
    baselines.write(accepted, "lint", by_peer=True)
    raise typer.Exit(exit_code(audit.checks))
