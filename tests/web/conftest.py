import sys

import pytest

from support.forking import warm_python


@pytest.fixture
def warm_children(monkeypatch):
    """The modules that a2atap starts from this process run in forks."""
    monkeypatch.setattr(sys, "executable", warm_python())
