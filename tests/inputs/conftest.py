import contextlib

import pytest

from fleet_memory.app import lifecycle
from support.world import World


@pytest.fixture
def device(tmp_path, monkeypatch):
    """Makes another home. The test decides when each syncs."""
    monkeypatch.setattr(lifecycle, "wake_worker", lambda *_: None)
    with contextlib.ExitStack() as stack:
        yield lambda name: stack.enter_context(World(tmp_path / name))
