"""The Break page's endpoints, where there is no tap to command."""

from pathlib import Path

import pytest

from a2atap.server.config import ListenAddress, WebConfig
from a2atap.util.errors import BadInput
from a2atap.web.api import breakpoints
from a2atap.web.context import WebContext


def test_without_a_tap_the_page_is_told_so_and_a_command_names_the_fix():
    context = WebContext(WebConfig(Path("a2atap.db"), ListenAddress("127.0.0.1", 0)))
    assert breakpoints.state(context) == breakpoints.BreakState("none")
    with pytest.raises(BadInput, match="record --web"):
        breakpoints.add(context, breakpoints.NewBreakpoint(text="request"))
