"""Puts the HTML export together."""

import base64
import gc
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256

from a2atap.store.read.recording import Recording
from a2atap.web.bundle import STATIC, join_modules, join_styles
from a2atap.web.export.blocks import Blocks
from a2atap.web.export.details import Advance
from a2atap.web.export.runs import add_recording

_HEAD = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src {script_hash}; \
style-src {style_hash}; img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'; \
trusted-types 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="referrer" content="no-referrer">
<title>a2atap</title>
<link rel="icon" href="data:,">
<style>{style}</style>
<script type="module">{script}</script>
</head>
<body>
<noscript><p class="state">This page is drawn by a script, which loads nothing. Allow JavaScript to see it.</p>\
</noscript>
"""


def page(recording: Recording, advance: Advance = lambda stage, total: None) -> Iterator[str]:
    script, style = join_modules(STATIC / "export.js"), join_styles(STATIC / "live.css")
    yield _HEAD.format(script=script, script_hash=_hash(script), style=style, style_hash=_hash(style))
    with _rare_garbage_collection():
        add_recording(blocks := Blocks(), recording, advance)
    yield from blocks.elements()
    yield "</body>\n</html>\n"


@contextmanager
def _rare_garbage_collection() -> Iterator[None]:
    """Every row stays in memory to the end, and scanning them again and again takes a tenth of the time."""
    usual = gc.get_threshold()
    gc.set_threshold(200_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(sha256(text.encode()).digest()).decode()}'"
